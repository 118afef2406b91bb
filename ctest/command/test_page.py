"""The HTML page."""

import json
import os
import re
import shutil
from pathlib import Path

from tool import BIN, COMMAND, Word, need, run

HOSTILE = '<img src=x onerror="document.title=1">\x1b[2J'

# Clicks each title and notes the kernels from top to bottom.
PROBE = """<script>
const order = () => [...document.querySelectorAll('tbody tr')]
    .sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top)
    .map(row => row.cells[0].textContent).join(' ');
const seen = [...document.querySelectorAll('th label')].map(title => (title.click(), order()));
const bars = [...document.querySelectorAll('.track i')].filter(bar => bar.offsetWidth > 0).length;
document.body.textContent = 'RESULT' + JSON.stringify({seen, bars, images: document.images.length}) + 'END';
</script>"""


def test_the_page_sorts_draws_and_keeps_text_as_text() -> None:
    run(COMMAND, "stat", "-e", "page-faults", "-o", "out.html", "--", BIN / "neighbours", "at_once", HOSTILE)
    page = Path("out.html").read_text()
    assert "&lt;img" in page and not re.search(r"<script|<link|<img|url\(|\x1b", page)
    Path("probed.html").write_text(re.sub("<meta http-equiv.*", "", page) + PROBE)
    options: list[Word] = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    options += ["--disable-component-update", "--disable-sync", "--disable-quic", "--user-data-dir=profile"]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []
    browser = shutil.which("chromium-browser") or need("chromium")
    dom = run(browser, *options, "--dump-dom", Path("probed.html").absolute().as_uri()).stdout
    result = json.loads(dom.split("RESULT")[1].split("END")[0])
    assert (result["bars"], result["images"]) == (3, 0)
    by_name, _, by_time, *_ = result["seen"]
    assert by_name == "empty setter waiter"
    assert by_time.index("waiter") < by_time.index("setter")
