# SPDX-License-Identifier: GPL-2.0
"""Run every lint and test, and count the results. scripts/test starts it."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from xml.etree import ElementTree

from . import linters
from .common import BUILD, CACHE, JOBS, ROOT, Word, run_main, say

Tally = Counter[str]  # of "passed", "failed" and "skipped"

SANITIZED = BUILD / "asan"
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def verdict(passed: bool) -> Tally:
    return Tally(["passed" if passed else "failed"])


def reconcile(tally: Tally, status: int) -> Tally:
    """A runner that died, or ran nothing, failed whatever it reported."""
    if not tally["failed"] and (status or not tally["passed"]):
        tally["failed"] = 1
    return tally


def call(*argv: Word, env: Mapping[str, str] = {}) -> int:
    return subprocess.call(argv, cwd=ROOT, env={**os.environ, **env},
                           stdin=subprocess.DEVNULL)


def capture(*argv: Word, env: Mapping[str, str] = {}) -> tuple[int, str]:
    """Show the output only on failure."""
    done = subprocess.run(argv, cwd=ROOT, env={**os.environ, **env},
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        print(done.stdout, flush=True)
    return done.returncode, done.stdout


def make(folder: Path, *words: str) -> bool:
    return not capture("make", "-s", f"-j{JOBS}", "all", "unit",
                       f"BUILD={folder.relative_to(ROOT)}", *words)[0]


def run_units(folder: Path) -> Tally:
    total = Tally()
    for source in sorted(ROOT.glob("tests/unit/*.c")):
        # Check's few seconds a test assume an idle machine.
        status, output = capture(folder / "unit" / source.stem, env={
            "CK_TIMEOUT_MULTIPLIER": "20", "CK_VERBOSITY": "normal"})
        tally = Tally()
        for counts in re.findall(
                r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", output):
            checks, failures, errors = map(int, counts)
            tally.update(passed=checks - failures - errors,
                         failed=failures + errors)
        total += reconcile(tally, status)
    return total


def run_pytest(*words: str, env: Mapping[str, str] = {}) -> Tally:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.xml")
        status = call_privileged(
            "env", *(f"{name}={value}" for name, value in env.items()),
            sys.executable, "-m", "pytest", "-q", f"--junitxml={results}",
            *words)
        cases = (ElementTree.parse(results).findall(".//testcase")
                 if results.exists() else [])
    return reconcile(Tally(map(outcome, cases)), status)


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def call_privileged(*argv: Word) -> int:
    """Use sudo if this user may not profile, and leave root owning nothing."""
    if not os.geteuid() or int(PARANOID.read_text()) <= 1:
        return call(*argv)
    say("kernel.perf_event_paranoid is above 1, so pytest runs through sudo")
    CACHE.mkdir(parents=True, exist_ok=True)
    return call(
        "sudo", f"XDG_CACHE_HOME={CACHE.parent}", "PYTHONDONTWRITEBYTECODE=1",
        f"OWNER={os.getuid()}:{os.getgid()}", "sh", "-c",
        """trap 'chown -R "$OWNER" build "$XDG_CACHE_HOME/sleepprof"' EXIT
        trap exit INT TERM; "$@" """, "sh", *argv)


def stage_lint(full: bool) -> Tally:
    files = linters.project_files()
    return sum((verdict(linters.check(name, files))
                for name in linters.CHECKS), Tally())


def stage_unit(full: bool) -> Tally:
    return run_units(BUILD) if make(BUILD, "WERROR=1") else verdict(False)


def stage_kunit(full: bool) -> Tally:
    status, output = capture("scripts/kunit")
    tally = Tally()
    summary = output.partition("Testing complete.")[2].partition("\n")[0]
    for kind, count in re.findall(r"(\w+): (\d+)", summary):
        tally[kind if kind in ("passed", "skipped") else "failed"] += \
            int(count)
    return reconcile(tally, status)


def stage_pytest(full: bool) -> Tally:
    return run_pytest("--full") if full else run_pytest()


def stage_sanitizers(full: bool) -> Tally:
    """The unit tests and the native tests again, under ASan and UBSan."""
    if not make(SANITIZED, "SANITIZE=address,undefined", "CFLAGS=-O1 -g"):
        return verdict(False)
    # A status of their own, since 1 is one that some tests expect.
    options = {"ASAN_OPTIONS": "exitcode=99",
               "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1"}
    return run_units(SANITIZED) + run_pytest(
        "--on=host", env={"SLEEPPROF": f"{SANITIZED}/sleepprof", **options})


def stage_fuzz(full: bool) -> Tally:
    seconds = "60" if full else "2"
    return verdict(not capture("scripts/fuzz", "--seconds", seconds)[0])


STAGES: dict[str, Callable[[bool], Tally]] = {
    "unit": stage_unit,
    "lint": stage_lint,
    "kunit": stage_kunit,
    "pytest": stage_pytest,
    "sanitizers": stage_sanitizers,
    "fuzz": stage_fuzz,
}


def summary(tally: Tally) -> str:
    skipped = f", {tally['skipped']} skipped" if tally["skipped"] else ""
    return f"{tally['passed']} passed, {tally['failed']} failed{skipped}"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog=sys.argv[0], description="Run every lint and test.")
    parser.add_argument("--full", action="store_true",
                        help="add every kernel, the torture suite, the "
                        "packages and longer fuzzing")
    parser.add_argument("--only", action="append", choices=STAGES)
    options = parser.parse_args()
    total = Tally()
    for name in options.only or STAGES:
        print(f"== {name}", flush=True)
        began = time.monotonic()
        tally = STAGES[name](options.full)
        print(f"== {name} took {time.monotonic() - began:.0f} s: "
              f"{'FAILED' if tally['failed'] else 'ok'} "
              f"({tally['passed']} of {tally.total()})", flush=True)
        total += tally
    print(summary(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.argv[0] = "scripts/test"
    run_main(main)
