# SPDX-License-Identifier: GPL-2.0
"""How soon a page of many stacks, sleeps or requests answers a key."""

import json
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from lib import chromium, common

from .frame import Options, table

STACKS = 50_000
THREADS, SLEEPS = 200, 100_000
REQUESTS = 100_000
ROUNDS = 5
NEXT_PAINT = "requestAnimationFrame(() => setTimeout(arguments[0]))"


class Answer(NamedTuple):
    """A key, and the element whose text then begins in that way."""

    key: str
    element: str
    text: str


def time_to_answer(page: Path, answer: Answer) -> tuple[float, float]:
    """In a new browser: the elapsed and the page's own CPU seconds."""
    with chromium.start() as driver:
        driver.execute_cdp_cmd("Performance.enable",
                               {"timeDomain": "threadTicks"})
        # The browser's own start-up is not the page's.
        driver.execute_async_script(NEXT_PAINT)
        began = time.monotonic()
        driver.get(page.as_uri())
        driver.switch_to.active_element.send_keys(answer.key)
        driver.execute_async_script(NEXT_PAINT)
        elapsed = time.monotonic() - began
        shown = driver.find_element(By.ID, answer.element).text
        if not shown.startswith(answer.text):
            raise common.Failure("the page did not answer the key")
        metrics = driver.execute_cdp_cmd("Performance.getMetrics",
                                         {})["metrics"]
        return elapsed, next(metric["value"] for metric in metrics
                             if metric["name"] == "TaskDuration")


def measure(options: Options, what: str, limit: float, answer: Answer,
            *command: common.Word) -> None:
    page, recording = options.scratch / "page.html", options.scratch / "page"
    common.run(options.sleepprof, "record", "--stack-size", "8k",
               "-o", recording, "--report", page, *command)
    report = json.loads(common.run(options.sleepprof, "report",
                                   "--format=json", recording))
    rounds = [time_to_answer(page, answer)
              for _ in range(1 if options.quick else ROUNDS)]
    elapsed = statistics.median(seconds for seconds, _ in rounds)
    cpu = statistics.median(seconds for _, seconds in rounds)
    table(["threads", "stacks", "sleeps", "requests", "MB",
           "seconds to answer", "CPU seconds of the page"],
          [[len(report["threads"]), len(report["stacks"]),
            round(sum(stack["count"] for stack in report["stacks"])),
            sum(listener["timed"] for listener in report["endpoints"]),
            f"{page.stat().st_size / 1e6:.1f}", f"{elapsed:.2f}",
            f"{cpu:.2f}"]])
    options.target(f"from opening a page of {what} to its answer to a key",
                   elapsed, at_most=limit, unit=" s")


def run(options: Options) -> None:
    measure(options, "many stacks", 2, Answer(Keys.DOWN, "status", "paths"),
            "--exact", "--", options.build("paths.c"), str(STACKS))
    sleep_ms = 20
    measure(options, "many sleeps", 1, Answer(Keys.DOWN, "status", "crowd"),
            "--exact", "--", options.build("crowd.c"), str(THREADS),
            str(sleep_ms * 1000),
            str(round(1.1 * sleep_ms * SLEEPS / THREADS)))
    # The client starts at a line of input. The key opens the slowest request.
    measure(options, "many requests", 1,
            Answer("]", "request-title", "A request of"),
            "--", "sh", "-c", 'echo | "$0" "$1"',
            options.build("round_trip.c"), str(REQUESTS))
