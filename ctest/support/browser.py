"""Headless Chromium, driven through its debugging pipe, so that a page is tested as it was written."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from tool import need

OPTIONS = (
    "--headless --remote-debugging-pipe --user-data-dir=profile --no-first-run --disable-gpu "
    "--disable-quic --disable-background-networking --disable-component-update --disable-sync"
)
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies = requests, replies
        self.session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")

    def receive(self) -> dict[str, Any]:
        text = bytearray()
        while (byte := self.replies.read(1)) != b"\0":
            assert byte, "the browser has ended"
            text += byte
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: object) -> dict[str, Any]:
        self.requests.write(
            json.dumps({"id": 1, "method": method, "params": params} | self.session).encode() + b"\0"
        )
        self.requests.flush()
        while "id" not in (reply := self.receive()):
            pass
        assert "result" in reply, reply
        return dict(reply["result"])

    def seen(self, *methods: str) -> list[dict[str, Any]]:
        return [event["params"] for event in self.events if event["method"] in methods]

    def open(self, path: str, width: int = 1280, scheme: str = "light") -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=2400, deviceScaleFactor=1, mobile=False
        )
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=Path(path).absolute().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def value(self, expression: str) -> Any:  # noqa: ANN401 (it is whatever JSON the page gives)
        """The value of `expression` once the page has been drawn."""
        code = f"{TWO_FRAMES}.then(() => {expression})"
        reply = self.call("Runtime.evaluate", expression=code, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector: str, expression: str) -> list[Any]:
        """`expression` of `it`, for each element that matches and is in sight."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})].filter(it => it.checkVisibility())"
        return list(self.value(f"{found}.map(it => {expression})"))

    def texts(self, selector: str) -> list[str]:
        return [" ".join(text.split()) for text in self.each(selector, "it.textContent")]

    def mouse(self, kind: str, selector: str, across: float = 0.5, **params: object) -> None:
        """Sends an event to the first element that matches, at that part of its width."""
        box = self.each(selector, "it.getBoundingClientRect().toJSON()")[0]
        x, y = box["left"] + across * box["width"], box["top"] + box["height"] / 2
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **params)

    def click(self, selector: str, across: float = 0.5, count: int = 1) -> None:
        for kind in ["mousePressed", "mouseReleased"]:
            self.mouse(kind, selector, across, button="left", clickCount=count)

    def type(self, selector: str, text: str) -> None:
        self.each(selector, "(it.focus(), it.select())")
        self.call("Input.insertText", text=text)


@contextmanager
def browser() -> Iterator[Browser]:
    """It fails if the last page threw an error, broke its policy, or asked for anything but itself."""
    words = [shutil.which("chromium-browser") or need("chromium"), *OPTIONS.split()]
    words += ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium reads descriptor 3 and writes descriptor 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
    with subprocess.Popen([*shell, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        try:
            driven = Browser(process.stdin, process.stdout)
            yield driven
            assert not driven.seen("Runtime.exceptionThrown", "Log.entryAdded")
            assert len(driven.seen("Network.requestWillBeSent")) == 1
        finally:
            process.terminate()
