# SPDX-License-Identifier: GPL-2.0
"""Headless Chromium, driven through a pipe with the DevTools protocol."""

import fcntl
import json
import os
import select
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .common import Failure

Json = dict[str, Any]
Point = tuple[float, float]

PATIENCE = 120
# Nothing that Chromium does of its own accord may reach a network either.
FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server",
         "--remote-debugging-pipe"]
KEY_CODES = {"Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38,
             "ArrowRight": 39, "ArrowDown": 40}


def high_pipe() -> list[int]:
    """Clear of 3 and 4, which Chromium expects its ends at."""
    ends = os.pipe()
    moved = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in ends]
    for end in ends:
        os.close(end)
    return moved


class Browser:
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        their_input, self.output = high_pipe()
        self.input, their_output = high_pipe()
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{their_input} 4>&{their_output}',
             "-", "chromium", *FLAGS, f"--user-data-dir={self.folder.name}"],
            pass_fds=(their_input, their_output), stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        os.close(their_input)
        os.close(their_output)
        self.pending = b""
        self.serial = 0
        self.events: list[Json] = []
        self.session: Json = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True,
                                 **target)
        for domain in "Page", "Network", "Runtime", "Log":
            self.call(f"{domain}.enable")

    def close(self) -> None:
        os.close(self.output)
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            os.close(self.input)
            self.folder.cleanup()

    def receive(self) -> Json:
        while b"\0" not in self.pending:
            ready = select.select([self.input], [], [], PATIENCE)[0]
            more = os.read(self.input, 1 << 20) if ready else b""
            if not more:
                raise Failure("Chromium does not answer")
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        message: Json = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: object) -> Json:
        self.serial += 1
        os.write(self.output, json.dumps({
            "id": self.serial, "method": method, "params": params,
            **self.session}).encode() + b"\0")
        while (message := self.receive()).get("id") != self.serial:
            pass
        if "error" in message:
            raise Failure(f"Chromium refused {method}: {message}")
        return dict(message["result"])

    def seen(self, method: str) -> list[Json]:
        return [event["params"] for event in self.events
                if event["method"] == method]

    def open(self, path: Path, width: int = 1280, height: int = 900,
             scheme: str = "light") -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width,
                  height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def requests(self) -> list[str]:
        return [event["request"]["url"]
                for event in self.seen("Network.requestWillBeSent")
                if not event["request"]["url"].startswith("data:")]

    def errors(self) -> list[Json]:
        """Exceptions, dialogs, and what the page's policy refused."""
        return (self.seen("Runtime.exceptionThrown")
                + self.seen("Page.javascriptDialogOpening")
                + [event for event in self.seen("Log.entryAdded")
                   if event["entry"]["level"] == "error"])

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression,
                           returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise Failure(f"{expression} failed: {answer}")
        return answer["result"].get("value")

    def boxes(self, selector: str) -> list[Json]:
        """Of each element: its text, x, y, width, height and colour."""
        return list(self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e =>"
            " ({...e.getBoundingClientRect().toJSON(), text: e.textContent,"
            " colour: getComputedStyle(e).backgroundColor}))"))

    def text(self, selector: str) -> str:
        return str(self.boxes(selector)[0]["text"])

    def mouse(self, kind: str, x: float, y: float,
              button: str = "left") -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y,
                  button=button, clickCount=1)

    def drag(self, start: Point, end: Point) -> None:
        self.mouse("mousePressed", *start)
        self.mouse("mouseMoved", *end)
        self.mouse("mouseReleased", *end)

    def hover(self, box: Json) -> None:
        self.mouse("mouseMoved", *middle(box), button="none")

    def click(self, box: Json) -> None:
        self.drag(middle(box), middle(box))

    def press(self, *keys: str) -> None:
        for key in keys:
            typed = {"text": key} if len(key) == 1 else {}
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0), **typed)


def middle(box: Json) -> Point:
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
