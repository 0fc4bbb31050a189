# SPDX-License-Identifier: GPL-2.0
"""How soon the HTML report of a huge profile answers a key."""

import statistics
import time
from pathlib import Path

from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from lib import chromium, common

from .frame import Options, table

STACKS = 50_000
ROUNDS = 5
NEXT_PAINT = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def time_to_answer(page: Path) -> tuple[float, float]:
    """In a new browser: the elapsed and the page's own CPU seconds."""
    with chromium.start() as driver:
        driver.execute_cdp_cmd("Performance.enable",
                               {"timeDomain": "threadTicks"})
        # The browser's own start-up is not the page's.
        driver.execute_async_script(NEXT_PAINT)
        began = time.monotonic()
        driver.get(page.as_uri())
        driver.switch_to.active_element.send_keys(Keys.DOWN)
        driver.execute_async_script(NEXT_PAINT)
        elapsed = time.monotonic() - began
        if not driver.find_element(By.ID, "status").text.startswith("paths: "):
            raise common.Failure("the page did not answer the key")
        metrics = driver.execute_cdp_cmd("Performance.getMetrics",
                                         {})["metrics"]
        return elapsed, next(metric["value"] for metric in metrics
                             if metric["name"] == "TaskDuration")


def run(options: Options) -> None:
    page = options.scratch / "page.html"
    common.run(options.sleepprof, "--exact", "--stack-size", "8k", "-o", page,
               "--", options.build("paths.c"), str(STACKS))
    rounds = [time_to_answer(page)
              for _ in range(1 if options.quick else ROUNDS)]
    elapsed = statistics.median(seconds for seconds, _ in rounds)
    cpu = statistics.median(seconds for _, seconds in rounds)
    table(["stacks", "MB", "seconds to answer", "CPU seconds of the page"],
          [[STACKS, f"{page.stat().st_size / 1e6:.1f}", f"{elapsed:.2f}",
            f"{cpu:.2f}"]])
    options.target("from opening the page to its answer to a key", elapsed,
                   at_most=2, unit=" s")
