# SPDX-License-Identifier: GPL-2.0
"""Goroutines, sampled from outside, in stripped programs."""

import json
import re

import pytest

from harness.go import LATER_RELEASES, RELEASES, STRIPPED, build_go, in_memory
from harness.stacks import names, notes
from harness.timing import clock, near, total

WAITS = "languages/waits.go"
# The function that waits, and what the first finding says of it.
MODES = {
    "mutex": ("main.updateCache", "waiting for a mutex"),
    "rwmutex": ("main.updateTable", "waiting for a read-write lock"),
    "chan": ("main.placeOrder", "sending on a full channel"),
    "select": ("main.offerOrder", "sending on a full channel"),
    "http": ("main.fetchPrice", "waiting for an HTTP response"),
    "socket": ("main.askUpstream", "waiting for data on socket to {upstream}"),
}
EVERYDAY = (None, "mutex"), (None, "select")


@pytest.fixture
def waits(icount_guest, release):
    return in_memory(icount_guest, build_go(WAITS, STRIPPED, release=release))


@pytest.fixture
def upstream(icount_guest, waits):
    """The address of a server that is not profiled."""
    pid, address = icount_guest.run(
        f"mkfifo upstream; {waits} serve >upstream 2>&1 & echo $!; "
        "read -r address <upstream; rm upstream; echo $address",
        check=True).stdout.split()
    yield address
    icount_guest.run(["kill", pid], check=True)


@pytest.fixture
def release():
    return None


def under(report, function):
    return [site for site in report["goroutines"]
            if function in names(site, inlined=True)]


def tracebacks(text):
    """From runtime.Stack: each goroutine's reason, frames and lines."""
    for reason, body in re.findall(r"goroutine \d+ \[([^],]*).*\n((?:.+\n)+)",
                                   text):
        frames = re.findall(r"^(?!created by)(.+)\(.*\)\n\t(.+):(\d+)", body,
                            re.M)
        yield reason, tuple((name, file, int(line))
                            for name, file, line in reversed(frames))


def check_tracebacks(done):
    expected = {(reason, frames) for reason, frames in tracebacks(done.stdout)
                if reason not in ("running", "runnable")}
    sampled = {(site["reason"], tuple(
        (frame["name"], frame.get("file"), frame.get("line"))
        for frame in site["frames"])) for site in done.report["goroutines"]}
    assert len(expected) >= 9
    assert expected - sampled == set()


@pytest.mark.parametrize("release", RELEASES)
def test_stacks_are_those_that_go_prints(icount_guest, waits):
    check_tracebacks(icount_guest.profile("--lines", "--", waits, "parked",
                                          "500"))


@pytest.mark.full
@pytest.mark.parametrize("release", [None, *LATER_RELEASES[-2:]])
@pytest.mark.parametrize("flags", [
    ["-gcflags=all=-N -l"], ["-race"],
    ["-buildmode=pie", "-trimpath",
     f"{STRIPPED} -linkmode=external -extldflags=-fuse-ld=lld"],
], ids=["unoptimized", "race", "lld"])
def test_however_built(icount_guest, release, flags):
    program = build_go(WAITS, *flags, release=release, cgo=True)
    check_tracebacks(icount_guest.profile(
        "--lines", "--", in_memory(icount_guest, program), "parked", "2000"))


@pytest.mark.parametrize("release, mode", [
    pytest.param(release, mode, marks=[] if (release, mode) in EVERYDAY
                 else pytest.mark.full)
    for release in (None, *LATER_RELEASES) for mode in MODES])
def test_first_finding_and_shares(icount_guest, waits, upstream, mode):
    # A sample may also find a network call running, so those need more.
    seconds = {"http": 30, "socket": 12}.get(mode, 3)
    done = icount_guest.profile("--", waits, mode, seconds * 1000,
                                env={"UPSTREAM": upstream})
    function, doing = MODES[mode]
    doing = doing.format(upstream=upstream)
    finding, = done.report["findings"]
    assert f"{doing} at {function}()" in finding["text"]
    assert finding["subject"]["function"] == function

    # In points of the time of the four goroutines that do this.
    waiting = total(under(done.report, function), verdict="harmful")
    assert waiting == pytest.approx(clock(done.stdout)["waiting"],
                                    abs=0.1 * 4 * seconds * 1e9)
    assert "idle" not in {site["verdict"]
                          for site in under(done.report, "main.think")}


@pytest.mark.parametrize("release", RELEASES)
def test_idle_program(icount_guest, waits):
    done = icount_guest.profile("--", waits, "idle", "2000", "50")
    report = done.report
    # The command lasts as long as those sleeps do. Its workers are no cause.
    assert [each["subject"]["function"] for each in report["findings"]] == [
        "main.think"]
    assert total(under(report, "main.think")) == near(
        clock(done.stdout)["sleeping"], 0.05)
    assert total(under(report, "main.worker"), verdict="idle") == near(
        51 * 2e9, 0.05)
    for function in "net.(*netFD).accept", "runtime.bgsweep":
        assert total(under(report, function), verdict="idle") == near(2e9, 0.1)
    assert report["blocked_ns"] == total(report["stacks"]) <= total(
        report["threads"], "lifetime_ns")


@pytest.mark.full
def test_few_among_many(icount_guest, waits):
    """A round reads a part of them: some 70 samples fall on the few."""
    done = icount_guest.profile("--", waits, "mutex", "160000", "10000")
    assert done.report["findings"][0]["subject"]["function"] == (
        "main.updateCache")
    assert total(under(done.report, "main.worker")) == near(10000 * 160e9)
    site = max(under(done.report, "sync.(*Mutex).Lock"),
               key=lambda site: site["time_ns"])
    assert 0 < site["error_ns"] < site["time_ns"] / 5
    assert site["time_ns"] == pytest.approx(clock(done.stdout)["waiting"],
                                            abs=3 * site["error_ns"])


def test_no_torn_stack(host):
    """Two stacks of one size take turns in the same memory, at full speed."""
    report = host.profile("--", build_go(WAITS, STRIPPED), "churn",
                          "1000").report
    assert report["goroutines"]
    for site in report["goroutines"]:
        sides = {name.lower().replace("via", "") for name in names(site)}
        assert not {"main.left", "main.right"} <= sides, names(site)


def test_recording_cut_in_parts(icount_guest, waits, host, tmp_path):
    tool = icount_guest.sleepprof
    icount_guest.run(
        f"cd $(mktemp -d -p /dev/shm) && {tool} record --interval 1s -o a.rec "
        f"-- {waits} mutex 3500 && cp *.rec {tmp_path}", check=True)
    parts = sorted(tmp_path.glob("*.rec"))

    def report(*words):
        return json.loads(host.run([host.sleepprof, "report", "--format=json",
                                    *words], check=True).stdout)

    def waiting(*words):
        return total(under(report(*words), "sync.(*Mutex).Lock"))

    assert len(parts) == 4
    assert waiting(parts[1]) == near(3e9, 0.1)
    assert waiting(*parts) == sum(map(waiting, parts)) == near(10.5e9, 0.1)
    assert waiting("--from", "1.2s", "--until", "2.2s", *parts) == near(3e9,
                                                                        0.1)
    assert not report("--min", "1ms", *parts)["goroutines"]
    thinking = report("--only-frame", "think", *parts)
    assert thinking["goroutines"] == under(thinking, "main.think") != []
    text = host.run([host.sleepprof, "report", *parts], check=True).stdout
    assert re.search(r"% .*[23]\.\d .*main.updateCache . \[semacquire", text)


@pytest.mark.full
def test_without_ptrace_rights(guest):
    """Yama lets the tool read only its own children."""
    program = guest.stage.publish(build_go(WAITS, STRIPPED), "go")
    with guest.sysctl("kernel.yama.ptrace_scope", 1), guest.sysctl(
            "kernel.perf_event_paranoid", 1):
        done = guest.run(
            f"{program} idle 600000 | (read line; {guest.sleepprof} "
            "--backend stock --format json --duration 1s -p $(pidof waits); "
            "kill $(pidof waits))", user="nobody", check=True)
    report = json.loads(done.stdout)
    assert not report["goroutines"]
    assert "were not sampled: that needs ptrace rights" in notes(report)
