# SPDX-License-Identifier: GPL-2.0
"""Run every lint and test, and count the results. scripts/test starts it."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from . import toolchain
from .common import CACHE, JOBS, ROOT, Failure, Word, run_main, say

Tally = Counter[str]  # of "passed", "failed" and "skipped"

# One more than the CPUs: native tests spend much of their time asleep.
WORKERS = JOBS + 1
FUZZ_SECONDS = 20


def verdict(passed: bool) -> Tally:
    return Tally(["passed" if passed else "failed"])


def reconcile(tally: Tally, status: int) -> Tally:
    """A runner that died, or ran nothing, failed whatever it reported."""
    if not tally["failed"] and (status or not tally["passed"]):
        tally["failed"] = 1
    return tally


def call(*argv: Word) -> int:
    return subprocess.call(argv, cwd=ROOT, stdin=subprocess.DEVNULL)


def capture(*argv: Word, env: Mapping[str, str] = {}) -> tuple[int, str]:
    """Show the output only on failure."""
    done = subprocess.run(argv, cwd=ROOT, env={**os.environ, **env},
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        print(done.stdout, flush=True)
    return done.returncode, done.stdout


def run_unit(source: Path) -> Tally:
    # Check's few seconds a test assume an idle machine.
    status, output = capture(toolchain.SANITIZED / "unit" / source.stem, env={
        "CK_TIMEOUT_MULTIPLIER": "20", "CK_VERBOSITY": "normal",
        **toolchain.SANITIZER_OPTIONS})
    tally = Tally()
    for counts in re.findall(
            r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", output):
        checks, failures, errors = map(int, counts)
        tally.update(passed=checks - failures - errors,
                     failed=failures + errors)
    return reconcile(tally, status)


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def call_privileged(*argv: Word) -> int:
    """Use sudo if there is one, and leave root owning nothing.

    What another user may see of a sleep depends on the host's settings.
    """
    if not os.geteuid() or not shutil.which("sudo"):
        return call(*argv)
    say("pytest runs through sudo")
    CACHE.mkdir(parents=True, exist_ok=True)
    return call(
        "sudo", f"XDG_CACHE_HOME={CACHE.parent}", "PYTHONDONTWRITEBYTECODE=1",
        f"OWNER={os.getuid()}:{os.getgid()}", "sh", "-c",
        """trap 'chown -R "$OWNER" build "$XDG_CACHE_HOME/sleepprof"' EXIT
        trap exit INT TERM; "$@" """, "sh", *argv)


def stage_lint(full: bool) -> Tally:
    status, output = capture("scripts/lint")
    return reconcile(Tally(
        "passed" if word == "ok" else "failed"
        for word in re.findall(r"^\S+: (ok|FAILED)$", output, re.M)), status)


def stage_unit(full: bool) -> Tally:
    try:
        toolchain.build_tool(toolchain.HOST, "WERROR=1")
        toolchain.build_sanitized("unit", "stand-ins", "WERROR=1")
    except Failure as failure:
        print(failure, flush=True)
        return verdict(False)
    with ThreadPoolExecutor(JOBS) as pool:
        return sum(pool.map(run_unit, sorted(ROOT.glob("tests/unit/*.c"))),
                   Tally())


def stage_kunit(full: bool) -> Tally:
    status, output = capture("scripts/kunit")
    tally = Tally()
    summary = output.partition("Testing complete.")[2].partition("\n")[0]
    for kind, count in re.findall(r"(\w+): (\d+)", summary):
        tally[kind if kind in ("passed", "skipped") else "failed"] += \
            int(count)
    return reconcile(tally, status)


def stage_fuzz(full: bool) -> Tally:
    seconds = FUZZ_SECONDS if full else 0
    return verdict(not capture("scripts/fuzz", f"--seconds={seconds}")[0])


def stage_pytest(full: bool) -> Tally:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.xml")
        status = call_privileged(
            sys.executable, "-m", "pytest", "-q", f"--numprocesses={WORKERS}",
            "--max-worker-restart=0", f"--junitxml={results}",
            *(["--full"] if full else []))
        cases = (ElementTree.parse(results).findall(".//testcase")
                 if results.exists() else [])
    return reconcile(Tally(map(outcome, cases)), status)


STAGES: dict[str, Callable[[bool], Tally]] = {
    "unit": stage_unit,
    "lint": stage_lint,
    "kunit": stage_kunit,
    "fuzz": stage_fuzz,
    "pytest": stage_pytest,
}
# The stages of one round run at the same time.
ROUNDS = ("unit", "lint", "kunit", "fuzz"), ("pytest",)


def run_stage(name: str, full: bool) -> Tally:
    began = time.monotonic()
    tally = STAGES[name](full)
    print(f"== {name} took {time.monotonic() - began:.0f} s: "
          f"{'FAILED' if tally['failed'] else 'ok'} "
          f"({tally['passed']} of {tally.total()})", flush=True)
    return tally


def run_together(names: list[str], full: bool) -> Tally:
    print("==", ", ".join(names), flush=True)
    with ThreadPoolExecutor(len(names)) as pool:
        others = [pool.submit(run_stage, name, full) for name in names[1:]]
        # In the main thread, where a signal can end it.
        first = run_stage(names[0], full)
        return sum((other.result() for other in others), first)


def summary(tally: Tally) -> str:
    skipped = f", {tally['skipped']} skipped" if tally["skipped"] else ""
    return f"{tally['passed']} passed, {tally['failed']} failed{skipped}"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog=sys.argv[0], description="Run every lint and test.")
    parser.add_argument("--full", action="store_true",
                        help="add every kernel, the torture suite, the "
                        "packages and fuzzing")
    parser.add_argument("--only", action="append", choices=STAGES)
    options = parser.parse_args()
    total = Tally()
    for stages in ROUNDS:
        names = [name for name in stages if name in (options.only or STAGES)]
        if names:
            total += run_together(names, options.full)
    print(summary(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.argv[0] = "scripts/test"
    run_main(main)
