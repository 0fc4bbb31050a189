# SPDX-License-Identifier: GPL-2.0
"""Every figure is true within its error, or is called unknown: simulated."""

import statistics

import pytest

from harness.recordings import report
from harness.simulation import CALM, D, S, SECOND, STORM, US, at, error, site
from harness.stacks import names, notes
from harness.timing import MS, check_thread_times, total


def turns(mean_ns, count, turn_ns):
    return [site(S, mean_ns, 1, phase=(index * turn_ns, turn_ns))
            for index in range(count)]


MIX = [site(S, 50 * US, 400), site(S, 60 * US, 300), site(S, 300 * US, 80),
       site(D, 400 * US, 50), site(S, 5 * MS, 5)]
# Each has five sites, and its settings.
WORKLOADS = {
    "bursty": ([site(S, 40 * US, 100, phase=(0, 30 * MS)),
                site(S, 80 * US, 50, phase=(0, 30 * MS)),
                site(S, 80 * US, 50, phase=(10 * MS, 30 * MS)),
                site(D, 2 * MS, 1), site(S, 3 * MS, 1)],
               {"period_ns": 83 * MS}),
    "periodic": ([site(S, 100 * US, 10), site(S, 100 * US, 20),
                  site(S, 70 * US, 10), site(D, MS, 1), site(S, MS, 2)],
                 {"is_periodic": 1}),
    "short phases": (turns(100 * US, 5, 7 * MS), {"period_ns": 35 * MS}),
    "long phases": (turns(100 * US, 5, 150 * MS), {"period_ns": 750 * MS}),
    "heavy-tailed": (MIX, {"is_heavy_tailed": 1}),
}
CONDITIONS = {
    "quiet": {},
    "contended": {"queued_one_in": 40, "queued_ns": 4 * MS},
    "with losses": {"stall_ns": 150 * MS, "map_limit": 300_000},
}
SEEDS = 14


def unknown_ns(result):
    return total(result["threads"], "unaccounted_ns") + total(
        stack for stack in result["stacks"] if not names(stack, kernel=True))


@pytest.mark.full
def test_a_thousand_estimates(simulate):
    """After a loss, a site may lack its share of the time called unknown."""
    scores, biases, widths, unknown = [], [], [], []
    for seed in range(SEEDS):
        for sites, settings in WORKLOADS.values():
            for name, condition in CONDITIONS.items():
                result, truth = simulate(sites, seed=seed, threads=1,
                                         **settings, **condition)
                whole = total(truth["sites"])
                known = 1 - unknown_ns(result) / whole
                if name != "with losses":
                    unknown.append(1 - known)
                    known = 1
                for index, true in enumerate(truth["sites"]):
                    stacks = at(result, index)
                    low, high = true["time_ns"] * known, true["time_ns"]
                    miss = total(stacks) - min(max(total(stacks), low), high)
                    scores.append(abs(miss) <= 2 * error(stacks))
                    biases.append(total(stacks) / low - 1)
                    widths.append(abs(miss) > error(stacks) / 2)
    print(len(scores), "estimates; within two errors:",
          statistics.mean(scores), "bias:", statistics.mean(biases),
          "beyond half an error:", statistics.mean(widths),
          "unknown:", statistics.mean(unknown))
    assert len(scores) >= 1000
    assert statistics.mean(scores) >= 0.9
    assert abs(statistics.mean(biases)) < 0.02
    # Errors that were twice too wide would leave a third beyond half of one.
    assert statistics.mean(widths) > 0.33


def test_a_wait_for_a_cpu_does_not_go_to_the_long_site(simulate):
    ratios = []
    for seed in range(10):
        result, truth = simulate(
            [site(S, 50 * US, 200), site(S, 5 * MS, 1)], seed=seed, threads=1,
            length_ns=4 * SECOND, queued_one_in=50, queued_ns=5 * MS)
        ratios.append(total(at(result, 1)) / truth["sites"][1]["time_ns"])
    assert 0.8 < statistics.mean(ratios) < 1.15


@pytest.mark.parametrize("backend_name", ["stock"])
@pytest.mark.parametrize("turn_ns", [200 * MS, 15 * MS])
@pytest.mark.parametrize("threads", [1, 20])
def test_sites_that_take_turns_without_privilege(simulate, turn_ns, threads):
    result, truth = simulate(turns(3 * MS, 2, turn_ns), period_ns=2 * turn_ns,
                             unprivileged=1, threads=threads,
                             length_ns=4 * SECOND)
    assert "only long sleeps have stacks" in notes(result)
    for index, true in enumerate(truth["sites"]):
        stacks = at(result, index)
        assert abs(total(stacks) - true["time_ns"]) < 3 * error(stacks)
        assert error(stacks) < true["time_ns"] / 6


@pytest.fixture
def recorded(simulate, host, tmp_path):
    def record(sites, **settings):
        _, truth = simulate(sites, "record", output="a.rec", **settings)
        return truth, lambda *options: report(host, tmp_path / "a.rec",
                                              *options)
    return record


def test_a_length_filter_on_a_recording(recorded):
    truth, view = recorded([site(S, 30 * US, 200), site(S, 4400 * US, 1),
                            site(S, 7800 * US, 1)], is_periodic=1,
                           length_ns=4 * SECOND)
    for options, kept in ((["--min", "7ms"], 2),
                          (["--min", "4ms", "--max", "5ms"], 1)):
        result = view(*options)
        stacks = at(result, kept)
        assert not at(result, 0) and not at(result, 3 - kept)
        assert (abs(total(stacks) - truth["sites"][kept]["time_ns"])
                <= 3 * error(stacks))


def test_no_function_is_shown_outside_its_time(recorded):
    truth, view = recorded([
        site(S, 50 * US, 1, until_ns=1200 * MS),
        site(S, 50 * US, 1, 1200 * MS, 1700 * MS),
        site(S, 50 * US, 1, 1700 * MS)], length_ns=3 * SECOND)
    assert not at(view("--until", "1199ms"), 1)
    assert not at(view("--from", "1701ms"), 1)
    stacks = at(view("--from", "1199ms", "--until", "1701ms"), 1)
    assert (abs(total(stacks) - truth["sites"][1]["time_ns"])
            < 3 * error(stacks))


@pytest.mark.parametrize("options", [
    ["--min", "200us"], ["--max", "1ms"], ["--state", "D"],
    ["--from", "700ms", "--until", "1300ms"], ["--only-thread", "1001"]],
    ids=lambda options: options[0])
def test_a_view_of_a_recording_agrees_with_a_live_run(simulate, recorded,
                                                      options):
    later = recorded(STORM)[1](*options)
    live, _ = simulate(STORM, *options)
    assert live["blocked_ns"]
    for index in range(len(STORM)):
        both = at(live, index), at(later, index)
        assert (abs(total(both[0]) - total(both[1]))
                <= 3 * error(both[0] + both[1]))


@pytest.mark.full
def test_the_gate_of_diff_works_both_ways(simulate, host, tmp_path):
    def diff(after, seed, seconds=3):
        for name, sites, more in ("a", STORM, 0), ("b", after, 100):
            simulate(sites, "record", output=f"{name}.rec", seed=seed + more,
                     length_ns=seconds * SECOND)
        return host.run([host.sleepprof, "diff", "--threshold", "5%", "a.rec",
                         "b.rec"], cwd=tmp_path)

    grown = *STORM[:2], site(D, 6 * MS, 10)
    for seed in range(3):
        assert diff(STORM, seed).returncode == 0
        short = diff(grown, seed)
        if short.returncode != 1:
            assert "record for longer" in short.stderr
            assert diff(grown, seed, 12).returncode == 1


@pytest.mark.parametrize("backend_name", ["stock"])
def test_stock_says_that_run_queue_time_is_mixed_in(simulate, host, tmp_path):
    result, truth = simulate(
        [site(S, 300 * US, 1)], "record", "--report", "a.json",
        output="a.rec", queued_one_in=1, queued_ns=3 * MS, threads=1)
    assert "wait for a CPU after the wake-up" in notes(result)
    assert truth["runqueue_ns"] > 1800 * MS
    assert "run-queue wait at least 1." in " ".join(host.run(
        [host.sleepprof, "report", tmp_path / "a.rec"]).stdout.split())
    assert "wait for a CPU" not in notes(simulate(CALM)[0])


def test_stolen_time_is_no_cpu_time(simulate):
    result, truth = simulate(CALM, run_ns=20 * MS, stolen_percent=30,
                             threads=1, length_ns=5 * SECOND)
    check_thread_times(result)
    assert total(result["threads"], "preempted_ns") == pytest.approx(
        truth["stolen_ns"], rel=0.1)
    assert total(result["threads"], "on_cpu_ns") == pytest.approx(
        truth["on_cpu_ns"], rel=0.05)


@pytest.mark.parametrize("sites", [CALM, STORM], ids=["calm", "storm"])
def test_dropped_samples_are_stated_as_time(simulate, backend_name, sites):
    result, truth = simulate(sites, dropped_from_ns=SECOND,
                             length_ns=4 * SECOND)
    whole = total(truth["sites"])
    assert result["blocked_ns"] == pytest.approx(whole, rel=0.05)
    # On stock, snapshots make up for some of them.
    assert (unknown_ns(result) == pytest.approx(whole * 3 / 4, rel=0.05)
            or backend_name == "stock")
    for index, true in enumerate(truth["sites"]):
        stacks = at(result, index)
        assert total(stacks) <= true["time_ns"] + 3 * error(stacks)
    assert ("Samples went missing" in notes(result)
            or backend_name == "stock" and sites == STORM)


@pytest.mark.parametrize("backend_name", ["stock"])
def test_a_kernel_that_cannot_pause_wakers(simulate):
    result, truth = simulate(STORM, "--wakers", leaks_waking=1)
    assert truth["stacks"] < total(truth["sites"], "count") / 10
    assert "cannot pause the stacks of wakers" in notes(result)
    assert result["blocked_ns"] == total(truth["sites"])
