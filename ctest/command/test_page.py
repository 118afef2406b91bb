"""The HTML page, in a browser."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from browser import Browser, browser
from recording import Recording
from tool import BIN, COMMAND, run

HOSTILE = '</script></pre><img src=x onerror="document.title=1">\'&amp;'
MS = 1_000_000
KERNELS = "#kernels summary .name"


@pytest.fixture
def page() -> Iterator[Browser]:
    with browser() as driven:
        yield driven


def show(page: Browser, *words: str, path: str = "run", scheme: str = "light") -> None:
    run(COMMAND, "report", "-o", "out.html", *words, path)
    page.open("out.html", scheme=scheme)


def row(index: int) -> str:
    """The bars of a track, counted from 1."""
    return f"#plot > div:nth-of-type({index + 1}) canvas"


def tip(page: Browser, selector: str, across: float) -> list[str]:
    page.mouse("mouseMoved", selector, across)
    return page.texts("#tip > *")


def long_name(index: int) -> str:
    return f"void library::detail::launch<{'library::detail::Policy<double, 3>, ' * 6}Functor{index}>"


def test_a_real_run_is_drawn_and_sorted(page: Browser) -> None:
    run(COMMAND, "stat", "-e", "page-faults", "-o", "out.html", "--", BIN / "neighbours", "at_once")
    page.open("out.html")
    by_time = page.texts(KERNELS)
    assert by_time.index("waiter") < by_time.index("setter")
    page.click("#kernels thead button")
    assert page.texts(KERNELS) == ["empty", "setter", "waiter"]
    is_drawn = "it.getContext('2d').getImageData(0, 0, it.width, it.height).data.some(Boolean)"
    assert set(page.each("canvas", is_drawn)) == {True}


def test_the_overview_and_the_timeline_show_every_activity_and_zoom(page: Browser) -> None:
    recording = Recording().started(0, 10**18).launch(span=(60 * MS, 20 * MS))
    recording.launch(kernel="tiny", span=(90 * MS, 2000)).launch(kernel="next", span=(90 * MS + 3000, 1000))
    recording.build((0, 40 * MS)).transfer((50 * MS, 10 * MS), size=1 << 20).wait((45 * MS, 35 * MS))
    recording.range("solve", (42 * MS, 50 * MS)).ended(100 * MS).save("run/1.clpmu")
    show(page)
    assert page.texts(".parts b") == ["20.0%", "10.0%", "40.0%", "5.0%", "25.0%"]
    widths = page.each(".split i", "Math.round(100 * it.offsetWidth / it.parentNode.offsetWidth)")
    assert widths == [20, 10, 40, 5, 25]
    assert tip(page, row(1), 0.5) == ["solve", "", "50.0 ms, from 42.00 ms"]
    assert tip(page, row(2), 0.2)[:2] == ["clBuildProgram", "k, next, tiny"]
    assert tip(page, row(2), 0.5)[0] == "clFinish"
    assert tip(page, row(3), 0.7) == ["k", "launch 1, size 64", "20.0 ms, from 60.00 ms"]
    assert tip(page, row(4), 0.55)[1] == "to-device, 1.00 MiB, 105 MB/s"
    assert tip(page, row(4), 0.7) == []

    page.mouse("mousePressed", row(3), 0.75, button="left", clickCount=1)
    page.mouse("mouseReleased", row(3), 1 - 1e-9, button="left", clickCount=1)
    assert page.texts("#shown") == ["25.0 ms of 100 ms"]
    page.click(row(3), 0.5995, count=2)
    assert page.texts("#shown") == ["2.40 µs of 100 ms"] and tip(page, row(3), 0.5)[0] == "tiny"
    page.mouse("mouseWheel", row(3), 0, deltaX=0, deltaY=120, modifiers=2)
    assert page.texts("#shown") == ["4.80 µs of 100 ms"] and tip(page, row(3), 0.8)[0] == "next"
    page.click("button[value='0']")
    assert page.texts("#shown") == ["all of 100 ms"]

    # The launches that are not shown still took their time.
    show(page, "--kernel", "tiny")
    assert page.texts(".parts b") == ["20.0%", "10.0%", "40.0%", "5.0%", "25.0%"]
    assert page.texts(KERNELS) == ["tiny"] and page.texts("#kernels td")[0] == "<0.1%"
    assert tip(page, row(3), 0.7) == [] and tip(page, row(3), 0.9)[0] == "tiny"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_two_hundred_long_names_are_told_apart_and_searched(page: Browser, scheme: str) -> None:
    recording = Recording()
    for index in range(200):
        recording.launch(kernel=long_name(index), span=(index * MS, 1000 * (index + 1)))
    recording.save("run/1.clpmu")
    show(page, scheme=scheme)
    assert page.texts(KERNELS) == [long_name(index) for index in range(199, 184, -1)]
    assert page.value("document.documentElement.scrollWidth <= innerWidth")
    end = "it.lastChild.getBoundingClientRect().right <= it.closest('th').getBoundingClientRect().right"
    assert set(page.each(KERNELS, f"it.offsetHeight < 25 && {end}")) == {True}
    assert page.texts(f"{KERNELS} > :last-child")[0].endswith("Functor199>")
    colours = page.each(".legend i", "getComputedStyle(it).backgroundColor")
    assert len(colours) == len(set(colours)) == 7 and page.texts(".legend li")[-1] == "194 other kernels"
    paper, ink = (
        int(re.findall(r"\d+", page.value(f"getComputedStyle(document.body).{part}"))[1])
        for part in ["backgroundColor", "color"]
    )
    assert (paper - ink if scheme == "light" else ink - paper) > 180

    page.type("#search", "POLICY functor7>")
    assert page.texts(KERNELS) == [long_name(7)] and page.texts("#kernels output") == ["1 of 200 match."]
    opacity = (
        "it.getContext('2d').getImageData(0, it.height - 1, it.width, 1).data.filter(byte => byte == 255)"
    )
    assert page.each("canvas", f"{opacity}.length") == [1]
    page.type("#search", "policy")
    page.click("#kernels .more")
    assert len(page.texts(KERNELS)) == 200


def test_variants_are_shown_by_their_options_and_sorted(page: Browser) -> None:
    recording = Recording().launch(kernel="other", build=0)
    for width, duration in [(1, 9000), (2, 3000), (4, 5000)]:
        recording.build((0, MS), f"-DT=float -DWIDTH={width}", "kernel void k() {}", build=width << 32)
        recording.launch(build=width << 32, span=(width * MS, duration))
    recording.save("run/1.clpmu")
    show(page)
    variants = "#kernels .variant .name"
    assert page.texts(variants) == []
    page.click("#kernels summary")
    assert page.texts(variants) == ["WIDTH=1", "WIDTH=4", "WIDTH=2"]
    for _ in range(2):
        page.click("#kernels thead th:nth-child(5) button")
    assert page.texts(variants) == ["WIDTH=2", "WIDTH=4", "WIDTH=1"]
    page.click("#kernels [open] summary")
    page.type("#search", "width=4")
    assert (page.texts(KERNELS), page.texts(variants)) == (["k"], ["WIDTH=4"])


def test_a_tuners_fastest_variant_comes_first(page: Browser) -> None:
    recording = Recording().launch(kernel="other", build=0)
    for width, duration in enumerate([9000, 7000, 2000, 4000, 8000], start=1):
        recording.build((0, MS), source=f"#define WIDTH {width}", build=width << 32)
        recording.launch(build=width << 32, span=(width * MS, duration))
    recording.save("run/1.clpmu")
    show(page)
    page.click("#kernels summary")
    assert page.texts("#kernels .variant .name") == [f"WIDTH={width}" for width in (3, 4, 2, 5, 1)]


def test_text_stays_text(page: Browser) -> None:
    text, shown = HOSTILE + "\x1b[2J\u202e", HOSTILE + r"\u{1b}[2J\u{202e}"
    recording = Recording(text, command=[text]).started(0, 10**18).launch(text, counts={text: 1}, build=0)
    recording.build((0, MS), options=text, source=f"one\n\t{text}").range(text, (0, 9 * MS)).warning(text)
    recording.launch(text, counts={text: 1}, kernel=text, span=(4 * MS, 2 * MS)).save("run/1.clpmu")
    show(page)
    assert not re.search("<img|\x1b|\u202e", Path("out.html").read_text())
    assert page.value("[document.title, document.images.length, document.scripts.length]") == [
        f"clpmu: {shown}",
        0,
        3,
    ]
    page.click("#builds summary")
    for place in ["h1", ".notice", KERNELS, "#kernels thead th:last-child", "#ranges .name", "#builds code"]:
        assert shown in page.texts(place)[0], place
    assert page.each("#builds pre", "it.textContent") == [f"one\n\t{shown}\n"]
    assert tip(page, row(3), 0.55)[0] == shown


def test_hosts_share_one_clock(page: Browser) -> None:
    now, day = 1_800_000_000 * 10**9, 86_400 * 10**9
    Recording("a", rank=1).started(day, now + 6 * MS).launch(span=(day + 2 * MS, 2 * MS)).save("run/a.clpmu")
    Recording("b", rank=0).started(0, now).launch(span=(MS, 2 * MS)).save("run/b.clpmu")
    show(page)
    assert page.texts("#plot h3") == ["rank 0 on b: app", "rank 1 on a: app"]
    assert tip(page, row(1), 0.2)[2] == "2.00 ms, from 1.000 ms"
    assert tip(page, row(2), 0.9)[2] == "2.00 ms, from 8.000 ms"


def test_a_long_run_makes_a_small_page_that_keeps_its_slow_launch(page: Browser) -> None:
    recording = Recording().launch(kernel="slow", span=(0, 600 * MS))
    for index in range(300_000):
        recording.launch(span=(600 * MS + 2000 * index, 1000))
    recording.save("run/1.clpmu")
    show(page)
    assert Path("out.html").stat().st_size < 4 << 20
    assert page.texts("#kernels tbody > :first-child > :nth-child(4)") == ["1", "300,000"]
    assert tip(page, row(1), 0.2) == ["slow", "launch 1, size 64", "600 ms, from 0 ns"]
    assert re.match(r"\d+ launches within", tip(page, row(1), 0.7)[1])
    assert "share a bar" in page.texts("#timeline .note")[0]


def test_without_scripts_every_row_is_shown_and_opens(page: Browser) -> None:
    recording = Recording()
    for index in range(40):
        recording.launch(kernel=f"k{index}")
    recording.save("run/1.clpmu")
    page.call("Emulation.setScriptExecutionDisabled", value=True)
    show(page)
    page.call("Emulation.setScriptExecutionDisabled", value=False)
    assert len(page.texts(KERNELS)) == 40 and not page.texts("#search, canvas")
    page.click("#kernels summary")
    assert page.texts(".variant .name") == ["size 64"]


def test_a_recording_of_the_first_release_opens(page: Browser) -> None:
    show(page, path=str(Path(__file__).with_name("version1.clpmu")))
    assert page.texts("h2") == ["Timeline", "Kernels"] and page.texts(KERNELS)
