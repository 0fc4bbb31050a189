# SPDX-License-Identifier: GPL-2.0
"""Rate control, losses and cuts, on a simulated kernel.

A seed decides everything, so each test has one outcome.
"""

import pytest

from harness.recordings import report
from harness.simulation import CALM, D, S, SECOND, STORM, US, at, error, site
from harness.timing import MS, check_thread_times, total


def check_totals(result, truth):
    check_thread_times(result)
    threads = result["threads"]
    assert total(threads, "blocked_ns") == total(truth["sites"])
    assert total(threads, "sleeps") == total(truth["sites"], "count")
    assert total(threads, "on_cpu_ns") == truth["on_cpu_ns"]


@pytest.mark.parametrize("sites, options", [(CALM, []), (STORM, ["--exact"])])
def test_exact_to_the_nanosecond(simulate, sites, options):
    result, truth = simulate(sites, *options, length_ns=SECOND)
    check_totals(result, truth)
    assert result["threshold_ns"] == 0
    for index, true in enumerate(truth["sites"]):
        stacks = at(result, index)
        assert total(stacks) == true["time_ns"]
        assert total(stacks, "count") == true["count"]
        assert not error(stacks)


@pytest.mark.parametrize("option, kept", [("--min", 0), ("--max", 1)])
def test_length_filters(simulate, option, kept):
    result, truth = simulate(CALM, option, "9ms")
    assert (total(result["stacks"]) == total(at(result, kept))
            == truth["sites"][kept]["time_ns"])
    assert result["filtered_ns"] == truth["sites"][1 - kept]["time_ns"]


def test_the_recording_of_a_storm_gives_its_report(simulate, host, tmp_path):
    live, _ = simulate(STORM, "record", "--report", "a.json", output="a.rec")
    assert live["threshold_ns"] and report(host, tmp_path / "a.rec") == live


@pytest.mark.parametrize("backend_name", ["module"])
@pytest.mark.parametrize("opens", [0, 1])
def test_a_storm_goes_on_if_cpu_wide_events_are_refused(simulate, opens):
    result, truth = simulate(STORM, late_opens=opens)
    check_totals(result, truth)
    assert truth["stderr"].count("going on with the command's own") == 1
    assert total(result["stacks"]) == pytest.approx(
        total(truth["sites"]), abs=3 * error(result["stacks"]))


def test_a_storm_gets_few_stacks_and_exact_totals(simulate):
    result, truth = simulate(STORM)
    check_totals(result, truth)
    assert result["threshold_ns"]
    assert truth["stacks"] < total(truth["sites"], "count") / 10


def test_every_sleep_has_a_stack_again_after_a_storm(simulate):
    result, truth = simulate([site(S, 30 * US, 1, until_ns=SECOND),
                              site(S, 10 * MS, 1, SECOND, 3 * SECOND),
                              site(D, 10 * MS, 1, 3 * SECOND)],
                             length_ns=4 * SECOND)
    assert error(at(result, 0)) or result["threshold_ns"]
    assert total(at(result, 2)) == truth["sites"][2]["time_ns"]
    assert total(at(result, 2), "count") == truth["sites"][2]["count"]


def test_a_rare_long_sleep_in_a_storm_has_its_own_stack(simulate):
    result, truth = simulate([site(S, 30 * US, 20000), site(D, 300 * MS, 1)])
    assert truth["sites"][1]["count"]
    assert total(at(result, 1)) == truth["sites"][1]["time_ns"]


def test_a_loss_is_stated_and_nothing_is_invented(simulate):
    result, truth = simulate(STORM, "--exact", stall_ns=400 * MS,
                             map_limit=300_000)
    check_thread_times(result)
    assert result["lost_records"] and result["lost_ns"]
    for index, true in enumerate(truth["sites"]):
        assert 0 < total(at(result, index)) < true["time_ns"]
    found = sum(total(at(result, index)) for index in range(len(STORM)))
    assert (found + result["lost_ns"]
            + total(result["threads"], "unaccounted_ns")
            >= total(truth["sites"]))


@pytest.mark.parametrize("sites", [CALM, STORM])
def test_cuts_lose_nothing(simulate, host, tmp_path, sites):
    _, truth = simulate(sites, "record", "--interval", "300ms", output="a.rec")
    parts = [report(host, path) for path in tmp_path.glob("a-*.rec")]
    assert len(parts) == 7
    for field, true in (("blocked_ns", total(truth["sites"])),
                        ("on_cpu_ns", truth["on_cpu_ns"])):
        assert sum(total(part["threads"], field) for part in parts) == true


@pytest.mark.parametrize("backend_name", ["module"])
def test_an_older_module(simulate):
    result, truth = simulate(STORM, is_old=1)
    check_totals(result, truth)
    for index, true in enumerate(truth["sites"]):
        stacks = at(result, index)
        assert abs(total(stacks) - true["time_ns"]) < 3 * error(stacks)


@pytest.mark.parametrize("backend_name", ["module", "bpf"])
@pytest.mark.parametrize("threads", [1, 16])
def test_stacks_cost_a_hundredth_of_the_targets_cpu(simulate, threads):
    _, truth = simulate([site(S, 100 * US, 1)], run_ns=100 * US,
                        threads=threads, length_ns=8 * SECOND)
    budget = 500 * max(truth["on_cpu_ns"] / SECOND, 8)
    # Beside the first burst, a new level gets 200 to prove itself with.
    assert budget / 4 < truth["stacks"] - 1200 < budget


@pytest.mark.parametrize("backend_name", ["module"])
@pytest.mark.parametrize("appended_size", [8, 200])
def test_events_of_a_newer_module(simulate, appended_size):
    result, truth = simulate(CALM, appended_size=appended_size)
    check_totals(result, truth)
    assert result["stacks"] == simulate(CALM)[0]["stacks"]
