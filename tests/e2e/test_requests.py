# SPDX-License-Identifier: GPL-2.0
"""Requests and calls, live, against the clocks of a server and its clients."""

import json
import os
import shlex
from pathlib import Path

import pytest

from harness.attach import attach
from harness.metrics import Metrics
from harness.timing import MS, near
from harness.turns import Case, Run, command, serve

TIMES = "mean_ns", "p50_ns", "p99_ns", "max_ns", "queued_ns"
ASK = "[w64r100]"
# A request ends at the server's write. The client's clock runs on until the
# client has the guest's one CPU, so it must not queue behind the tool.
TIMED_ASK = "!" + ASK
# A hello, the client's Finished and the server's tickets.
TLS = "r517w1500r80w510", "w517r1500w80r510"
TLS_CLOSE = "r24w24", "w24r24"

# What they show holds under any load. Each request is one part, and so is
# each answer.
COUNTED = [
    *(Case(f"{name}-{family}", "r64[s2]w100" * turns, ASK * turns, family,
           workers=2, clients=2, connections=20 // turns)
      for family in ("tcp", "unix")
      for name, turns in (("keep-alive", 20), ("close", 1), ("twice", 2))),
    Case("ipv6", "r64[s2]w100" * 40, ASK * 40, "tcp6"),
    Case("sendfile", "r64[s2]f100" * 40, ASK * 40),
    Case("sendfile-unix", "r64[s2]f100" * 40, ASK * 40, "unix"),
    Case("splice", "i64[s2]w100" * 40, ASK * 40),
    Case("peek", "pr4r60[s2]w100" * 40, ASK * 40),
    Case("peek-unix", "pr4r60[s2]w100" * 40, ASK * 40, "unix"),
    Case("tls", TLS[0] + "r64[s2]w100" + TLS_CLOSE[0],
         TLS[1] + ASK + TLS_CLOSE[1], connections=40),
    Case("login", "r8w1r90w400r64[s2]w100r5", "w8r1w90r400" + ASK + "w5",
         connections=40),
    Case("greeting", "w80r90w11r64[s2]w100", "r80w90r11" + ASK, "unix",
         connections=40),
    Case("caller", "r64[c1c1]w100" * 40, ASK * 40),
]
HUNG = [Case(name, "r64h", "w64h", family, workers=2, clients=5)
        for name, family in (("early-hang", "tcp"), ("hang", "tcp"),
                             ("hang-unix", "unix"))]
OTHERS = [
    Case("early-hang-in-keep-alive", "r64w100r64h", "w64r100w64h"),
    Case("early-idle", "r64w100h", "w64r100h"),
    Case("pipelined", "r64w100" * 40, "w640r1000" * 4),
    Case("unused", "", "", clients=0),
]
# An emulator stops one CPU while it runs the other. If that is inside a hook,
# all the hooks of a request can find its socket locked. The host's CPUs do run
# together, so tests there use them all.
ONE_CPU = ("for each in $$ $pid $(cat /proc/$pid/task/$pid/children); do "
           "taskset -apc 0 $each || exit; done >/dev/null")


def check_counted(run, case):
    listener = run.listener(case.name)
    print(case.name, listener)
    inner, outer = (run.took(case.name, side) for side in ("server", "client"))
    assert len(outer) == listener["requests"] == 40, (case.name, listener)
    assert listener["withheld"] is None, (case.name, listener)
    assert listener["open"] == 0, case.name
    # Its last message takes no answer, and a slow close looks like giving up.
    assert not listener["unanswered"] or case.name == "login", case.name
    assert listener["name"].startswith("turns")
    # A hook gives up if another CPU is in the same socket's, as is rare.
    if listener["timed"] == 40:
        assert (run.mean(case.name, "server") <= listener["mean_ns"]
                <= run.mean(case.name, "client")), (case.name, listener)
        assert inner[-1] <= listener["max_ns"] <= outer[-1], case.name
        # A percentile is the middle of a bucket.
        assert 0.99 * inner[19] <= listener["p50_ns"] <= 1.01 * outer[19]
    assert listener["timed"] >= 39, (case.name, listener)
    assert bool(listener["handshakes"]) == (
        case.name in ("tls", "login", "greeting")), (case.name, listener)


def check_conformance(machine):
    run = serve(machine, COUNTED + HUNG + OTHERS,
                before="" if machine.name == "host" else ONE_CPU)
    for case in COUNTED:
        check_counted(run, case)
    assert run.listener("login")["handshakes"]["connections"] == 40

    upstream = run.upstream()
    assert (upstream["calls"], upstream["open"]) == (80, 0)
    assert upstream["peer"] == {"name": "far-side", "pid": run.child}
    assert MS <= upstream["mean_ns"] <= run.mean("caller", "server") / 2

    for case in HUNG:
        listener = run.listener(case.name)
        assert (listener["requests"], listener["open"],
                listener["unread"]) == (0, 5, 3), (case.name, listener)
        assert all(listener[time] is None for time in TIMES)
    assert (run.listener("hang")["oldest_open_ns"] < run.report["window_ns"]
            < run.listener("early-hang")["oldest_open_ns"])
    assert run.listener("early-hang-in-keep-alive")["open"] == 1
    assert run.listener("early-idle")["open"] == 0

    pipelined = run.listener("pipelined")
    assert "overlap" in pipelined["withheld"]
    assert all(pipelined[time] is None for time in TIMES)
    assert run.listener("unused")["requests"] == 0
    assert not [note for note in run.report["notes"]
                if "request" in note.lower() or "socket" in note]


def test_requests_and_calls(backend):
    if backend.backend != "stock":
        check_conformance(backend)
        return
    report = serve(backend, COUNTED[:1]).report
    assert report["endpoints"] == report["upstreams"] == []
    assert len([note for note in report["notes"]
                if "does not measure requests" in note]) == 1


@pytest.mark.kernels("6.12", "6.12-rt", "latest", "arm64")
def test_the_module_on_other_kernels(each_kernel):
    check_conformance(each_kernel.using("module"))


@pytest.fixture(params=["bpf", "module"])
def timed_requests(request, icount_guest):
    return icount_guest.using(request.param)


def test_times_are_the_clients_own(timed_requests):
    spread = "".join(f"r64s{10 + 3 * (i * 7 % 10)}w100" for i in range(20))
    cases = [
        Case("spread", spread, TIMED_ASK * 20),
        Case("spread-unix", spread, TIMED_ASK * 20, "unix"),
        Case("slow-login", "r90s200w400r64s20w100r5",
             "![w90r400]2" + TIMED_ASK + "w5", connections=4),
        Case("late-body", "r64w40s30w60" * 10, TIMED_ASK * 10),
        Case("slow-upload", "r200r200s10w100" * 10,
             "![w200s20w200r100]" * 10),
        Case("late-close", TLS[0] + "r64s20w100s300w24",
             TLS[1] + TIMED_ASK + "r24"),
        Case("merged-finished", "r517w1500r144s20w100",
             "w517r1500m80" + TIMED_ASK, connections=4),
        Case("goodbye", TLS[0] + "r64s20w100r27w24",
             TLS[1] + TIMED_ASK + "w27r24", connections=2),
        *(Case(f"queue-{family}", "r64[s20]w100", TIMED_ASK, family,
               workers=2, clients=8, connections=5)
          for family in ("tcp", "unix")),
        Case("caller", "r64![c30]![c10]s10w100" * 5, TIMED_ASK * 5),
    ]
    run = serve(timed_requests, cases)
    for case in cases:
        listener, took = run.listener(case.name), run.took(case.name, "client")
        assert listener["requests"] == len(took), case.name
        assert listener["timed"] == len(took), case.name
        assert listener["unanswered"] == 0, case.name
        assert listener["mean_ns"] == near(run.mean(case.name, "client"), .03)
        assert listener["p50_ns"] == near(took[(len(took) - 1) // 2], .03)
        assert listener["p99_ns"] == near(took[-1], .03), case.name
    for name in "queue-tcp", "queue-unix":
        assert run.listener(name)["queued_ns"] == near(
            run.mean(name, "client") - run.mean(name, "server"), .05)
    assert run.listener("slow-login")["handshakes"]["mean_ns"] == near(
        run.mean("slow-login", "client2"))
    assert run.upstream()["mean_ns"] == near(run.mean("caller", "server"),
                                             .05)
    assert run.upstream()["p99_ns"] == near(run.took("caller", "server")[-1],
                                            .05)


def test_the_slowest_requests_have_their_steps(timed_requests):
    run = serve(timed_requests, [
        Case("steps", "r64c40b20s30c10w100" * 3, ASK * 3),
        Case("early-hang", "r64h", "w64h")], before="sleep 2")
    hung, *others = run.report["requests"]
    assert hung["unfinished"] and hung["start_ns"] < -2000 * MS
    assert hung["time_ns"] == run.listener("early-hang")["oldest_open_ns"]
    assert len(others) == 3
    for request in others:
        shares = {(step["kind"], step["object"]): step["share"]
                  for step in request["steps"]}
        assert sum(shares.values()) == pytest.approx(1)
        assert [shares["call", run.address("upstream")], shares["timer", None],
                shares["running", None] + shares["cpu", None]] == (
                    pytest.approx([.5, .3, .2], abs=.05))
    assert run.upstream()["calls_per_request"] == 2


def test_what_is_no_request_has_no_time(timed_requests):
    cases = {
        "pushes": ("writes unasked", "r30" + "w50s100" * 15, "w30r750"),
        "chat": ("writes unasked", ("r30" + "s7w50s13w50s13w50s6") * 10,
                 "w30s39" * 10 + "r1500"),
        "one-way": ("no answer", "r40w20r9" * 10, "w40r20w9s50" * 10),
        "grpc": ("control frames", "r90w30r17s10w60r30w17" * 10,
                 "w90r30w17r60w30r17" * 10),
    }
    run = serve(timed_requests, [
        *(Case(name, *scripts) for name, (_, *scripts) in cases.items()),
        Case("subscriber", "r64[u40]w100", "w64r100"),
        Case("given-up", "r64s200", "w64s100", connections=3)])
    for name, (reason, *_) in cases.items():
        listener = run.listener(name)
        assert reason in listener["withheld"], (name, listener)
        assert all(listener[time] is None for time in TIMES)
    assert {request["address"] for request in run.report["requests"]} == {
        run.address("subscriber")}
    assert run.upstream()["calls"] == 1
    assert run.upstream()["max_ns"] < run.mean("subscriber", "server") / 10
    assert run.listener("given-up")["unanswered"] == 3


@pytest.mark.parametrize("family", ["tcp", "unix"])
def test_a_command_is_watched_once_it_listens(timed_requests, family):
    words = command(timed_requests.build("turns.c"), [
        Case("later", "r64s10w100" * 10, TIMED_ASK * 10, family)])
    done = timed_requests.profile(
        "--", "sh", "-c", "(sleep 1; echo) | " + shlex.join(map(str, words)))
    run = Run(done.report, done.stdout)
    assert run.listener("later")["requests"] == 10
    assert run.upstream("later")["calls"] == 10
    assert run.upstream("later")["mean_ns"] == near(
        run.mean("later", "client"))


@pytest.fixture
def native(host):
    if os.geteuid() or not Path("/sys/kernel/btf/vmlinux").exists():
        pytest.skip("BPF needs root, and a kernel with BTF")
    return host.using("bpf")


def test_no_requests_turns_them_off(native):
    report = serve(native, COUNTED[:1], "--no-requests").report
    assert report["endpoints"] == report["upstreams"] == []
    assert not report["notes"]


def test_sockets_are_hooked_only_for_a_target_that_listens(native):
    programs = "grep -h '^tp_name' /proc/$tool/fdinfo/* >&2; kill -INT $tool"
    words = command(native.build("turns.c"), COUNTED[:1])
    server = attach(native, words, during=programs).stderr
    client = attach(native, ["sh", "-c", "echo ready; read -r line"],
                    during=programs).stderr
    assert "sched_switch" in server and "sched_switch" in client
    hooks = "sock_recv_length", "tcp_rcv_space_adjust"
    assert any(hook in server for hook in hooks)
    assert not any(hook in client for hook in hooks)


def test_two_listeners_share_the_modules_hooks(guest, tmp_path):
    """The first made the table, and leaves before the requests come."""
    case = Case("shared", "r64w100" * 20, "w64r100" * 20)
    first = shlex.join(map(str, [guest.sleepprof, "record", "--backend",
                                 "module", "-o", "-"]))
    done = attach(
        guest.using("module"), command(guest.build("turns.c"), [case]),
        "-p $pid --no-children",
        before=f"mkfifo other; {first} -p $pid >other & other=$!; "
        "exec 6<other; head -c 1 <&6 >/dev/null; cat <&6 >/dev/null &",
        during="kill -INT $other; wait $other; "
        "echo >&3; await done; kill -INT $tool")
    assert Run(done.report, done.stdout).listener("shared")["requests"] == 20


def test_the_module_gives_an_ordinary_user_none(guest):
    words = command(guest.build("turns.c"), COUNTED[:1])
    with guest.sysctl("kernel.perf_event_paranoid", 1):
        done = attach(guest.using("module"), words, user="nobody",
                      during="echo >&3; await done; kill -INT $tool")
    assert done.report["endpoints"] == []
    assert any("Requests were not measured: that takes CAP_PERFMON" in note
               for note in done.report["notes"])


def test_intervals_and_the_flight_recorder_hold_each_request_once(
        timed_requests):
    """Cuts come while requests are open, and while connections are idle."""
    cases = [Case("slow", "r64s70w100" * 20, (TIMED_ASK + "s60") * 20,
                  clients=2, workers=2), Case("hang", "r64h", "w64h")]
    workload = shlex.join(map(str, command(timed_requests.build("turns.c"),
                                           cases)))
    tool = timed_requests.sleepprof
    script = f"""
        cd "$(mktemp -d -p /dev/shm)" && mkfifo input control || exit
        {workload} <input >output & pid=$!
        exec 3>input; sleep 1
        {tool} record --backend {timed_requests.backend} -p $pid \\
            --no-children --keep 30s --control control -o flight.rec \\
            --interval 1s --report m.prom --report part.json & tool=$!
        until [ -e m.prom ]; do sleep 1; done; echo >&3
        until grep -q done output; do sleep 1; done
        echo dump >control; until ls flight-*.rec >&2; do sleep 1; done
        kill -INT $tool; wait $tool; kill -9 $pid
        {tool} report -o whole.json flight-*.rec
        for name in output m.prom whole.json part-*.json; do
            cat $name; printf '\\0'
        done"""
    output, metrics, *reports = timed_requests.run(
        script, check=True).stdout.split("\0")[:-1]
    whole, *parts = (Run(json.loads(text), output) for text in reports)
    counts = [part.listener("slow")["requests"] for part in parts]
    assert sum(counts) == 40 and max(counts) < 20
    assert whole.listener("slow")["requests"] == 40
    assert whole.listener("slow")["mean_ns"] == near(
        whole.mean("slow", "client"))
    assert whole.listener("hang")["open"] == 1
    assert [request["unfinished"] for request in whole.report["requests"]
            ].count(True) == 1
    assert Metrics(metrics).sum("request_duration_seconds_count") == 40
    assert Metrics(metrics).sum("open_requests") == 1


def test_a_hang_from_before_the_attach_triggers_the_flight_recorder(
        timed_requests):
    """Nothing moves during the window, so there is no stall to see."""
    workload = shlex.join(map(str, command(
        timed_requests.build("turns.c"),
        [Case("early-hang", "r64l", "w64h", workers=3, clients=3)])))
    tool = timed_requests.sleepprof
    script = f"""
        cd "$(mktemp -d -p /dev/shm)" && mkfifo input output || exit
        {workload} <input >output & pid=$!
        exec 3>input 4<output
        until read -r line <&4 && [ "$line" = ready ]; do :; done
        {tool} record --backend {timed_requests.backend} -p $pid \\
            --duration 6s --no-children --keep 2s --trigger 200ms -o flight.rec
        kill -9 $pid; ls flight-*.rec | wc -l
        {tool} report --format=json flight-*.rec"""
    files, _, text = timed_requests.run(
        script, check=True).stdout.partition("\n")
    report = json.loads(text)
    assert int(files) == 1
    assert report["findings"][0]["kind"] == "hang"
    assert report["endpoints"][0]["stuck"] == 3
