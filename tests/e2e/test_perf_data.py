# SPDX-License-Identifier: GPL-2.0
"""What unmodified perf recorded, through inject and through report."""

import json
import re
import shlex
import struct

import pytest

from harness.perfs import perf_command, perf_times
from harness.recordings import clock, report, time_under
from lib.common import ROOT

TRACEPOINTS = ("-e sched:sched_switch -g --filter 'prev_state == 1' "
               "-e sched:sched_switch_finish --filter 'state == 1' -P")
SWITCHES = "--switch-events -c 1 -e context-switches --call-graph dwarf"
# perf's own recordings of `split 1 0`, with TRACEPOINTS.
SEEDS = ROOT / "tests/fuzz/seeds/perf_data"


@pytest.fixture(params=["6.1", "current"])
def perf(request):
    return shlex.join(perf_command(request.param))


def assert_split(times, clocks):
    long_ns, short_ns = clock(clocks, "long_wait"), clock(clocks, "short_wait")
    assert times[None] == pytest.approx(long_ns + short_ns, rel=0.1)
    for name, time_ns in ("do_select", long_ns), ("do_nanosleep", short_ns):
        assert times[name] / times[None] == pytest.approx(
            time_ns / (long_ns + short_ns), abs=0.03)


def times_of(result):
    return {None: result["blocked_ns"], **{
        name: time_under(result, name)
        for name in ("do_select", "do_nanosleep")}}


def test_the_two_tracepoints(guest, perf, sleepprof, build, tmp_path):
    done = guest.run(f"""set -e
        {perf} record -N --no-bpf-event -o perf.data {TRACEPOINTS} {build("split.c")} 10 5
        {sleepprof} inject -s -i perf.data -o perf.data.new""",
                     cwd=tmp_path, check=True)
    assert "sleepprof: 20 sleeps" in done.stderr
    assert_split(perf_times(guest, perf, tmp_path / "perf.data.new"),
                 done.stdout)
    result = report(guest, "--state=S", tmp_path / "perf.data")
    assert (result["backend"], result["paired"]) == ("module", 20)
    assert_split(times_of(result), done.stdout)


@pytest.mark.full
def test_stacks_at_the_finish_event_alone(guest, perf, sleepprof, build,
                                          tmp_path):
    done = guest.run(f"""set -e
        {perf} record -N --no-bpf-event -o perf.data --call-graph dwarf \
            -e sched:sched_switch_finish --filter 'state == 1' \
            {build("split.c")} 10 5
        {sleepprof} inject -i perf.data -o perf.data.new""",
                     cwd=tmp_path, check=True)
    assert_split(perf_times(guest, perf, tmp_path / "perf.data.new"),
                 done.stdout)
    assert time_under(report(guest, tmp_path / "perf.data"),
                      "long_wait") == pytest.approx(
        clock(done.stdout, "long_wait"), rel=0.05)


@pytest.mark.parametrize("output", ["-o perf.data", "-o - >perf.data",
                                    "-z -o perf.data"])
def test_switch_events(host, perf, sleepprof, build, tmp_path, output):
    """In each of perf's forms, and from a file as from a pipe."""
    clocks = host.run(
        f"{perf} record -N --no-bpf-event {SWITCHES} {output} -- "
        f"sh -c 'exec {build('split.c')} 5 0 >&2'",
        cwd=tmp_path, check=True).stderr
    result = report(host, tmp_path / "perf.data")
    assert result["backend"] == "stock"
    assert [thread["comm"] for thread in result["threads"]] == ["split"]
    assert_split(times_of(result), clocks)
    assert time_under(result, "long_wait") == time_under(result, "do_select")

    piped = host.run(f"cat perf.data | {sleepprof} report --format json -",
                     cwd=tmp_path, check=True)
    assert json.loads(piped.stdout) == result
    host.run(f"cat perf.data | {sleepprof} inject | cat >new",
             cwd=tmp_path, check=True)
    assert_split(perf_times(host, perf, tmp_path / "new", piped=True), clocks)


def test_a_process_that_perf_attached_to(host, perf, build, tmp_path):
    host.run(f"""{build("split.c")} 1000 0 & trap 'kill $!' EXIT; sleep 0.1
                 {perf} record -N --no-bpf-event {SWITCHES} -p $! -- sleep 0.5""",
             cwd=tmp_path, check=True)
    result = report(host, tmp_path / "perf.data")
    assert [thread["comm"] for thread in result["threads"]] == ["split"]
    assert time_under(result, "long_wait") > result["window_ns"] / 2


@pytest.mark.full
def test_the_whole_machine(guest, perf, build, tmp_path):
    done = guest.run(f"{perf} record -N --no-bpf-event -a -g -e sched:sched_switch "
                     f"--switch-events {build('split.c')} 10 0",
                     cwd=tmp_path, check=True)
    result = report(guest, "--only-name=split", "--state=S",
                    tmp_path / "perf.data")
    assert_split(times_of(result), done.stdout)


@pytest.mark.parametrize("source", ["file", "pipe"])
@pytest.mark.parametrize("piped", [False, True])
def test_inject_turns_either_form_into_either(host, perf, sleepprof, tmp_path,
                                              source, piped):
    new = tmp_path / "new"
    host.run(f"{sleepprof} inject -i {SEEDS / source} "
             + (f"| cat >{new}" if piped else f"-o {new}"), check=True)
    assert (perf_times(host, perf, new, piped=piped)[None]
            == report(host, "--state=S", SEEDS / source)["blocked_ns"])


def test_a_recording_that_cannot_time_sleeps(host, sleepprof, tmp_path):
    host.run("perf record -N --no-bpf-event -e cpu-clock true", cwd=tmp_path, check=True)
    done = host.run([sleepprof, "report", tmp_path / "perf.data"])
    assert done.returncode == 125 and "--switch-events" in done.stderr


def patched(offset, value):
    """With a word of the header, or with offset None of the data, changed."""
    data = bytearray((SEEDS / "file").read_bytes())
    struct.pack_into("<Q", data, offset or struct.unpack_from("<Q", data, 40)[0],
                     value)
    return data


BAD_FILES = {
    "truncated: parts": lambda: (SEEDS / "file").read_bytes()[:3000],
    "before its first record": lambda: b"PERFILE2" + struct.pack("<Q", 16),
    "header has an impossible size": lambda: patched(8, 40),
    "events have an impossible size": lambda: patched(16, 2**60),
    "describes no event": lambda: patched(32, 0),
    "was killed": lambda: patched(48, 0),
    "record has an impossible size": lambda: patched(None, 9),
    "another layout": lambda: (SEEDS / "file").read_bytes().replace(
        b" blocked_ns;", b" elapsed_ns;"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
@pytest.mark.parametrize("command", ["report", "inject"])
def test_a_bad_file_is_refused_with_its_cause(host, sleepprof, tmp_path,
                                              command, cause):
    path, output = tmp_path / "bad", tmp_path / "output"
    path.write_bytes(BAD_FILES[cause]())
    output.write_text("earlier")
    done = host.run([sleepprof, command, "-i", path, "-o", output])
    assert done.returncode == 125
    assert done.stderr.count("\n") == 1 and cause in done.stderr
    assert output.read_text() == "earlier"


def test_a_pipe_that_stops_short_is_marked(host):
    result = report(host, "-", input=(SEEDS / "pipe").read_bytes()[:-3])
    assert result["incomplete"] and result["blocked_ns"]


def test_another_kernel_gets_none_of_our_symbols(host):
    """This file has no build ids: only the release tells."""
    data = re.sub(rb"6\.1\.0-", b"6.0.0-", (SEEDS / "pipe").read_bytes())
    result = report(host, "-", input=data)
    assert time_under(result, "[another kernel]") == result["blocked_ns"] > 0
