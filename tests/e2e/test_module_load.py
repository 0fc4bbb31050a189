# SPDX-License-Identifier: GPL-2.0
"""Loading, refusing to load, and staying out of the way."""

import re

import pytest

from harness.module import (DEBUGFS, FINISH, TRACEFS, counter, listening, play,
                            table_of, unloaded)


def kprobes(machine):
    return machine.run(["cat", f"{DEBUGFS}/kprobes/list"], check=True).stdout


def last_message(machine):
    return machine.run("dmesg | grep sleepprof: | tail -n 1").stdout


def test_sysfs_has_the_ids_of_tracefs(each_kernel):
    names = {"finish_id": "sched_switch_finish", "wake_id": "sched_sleep_wake",
             "totals_id": "sched_task_totals",
             "sched_switch_id": "sched_switch"}
    ours, theirs = (
        each_kernel.run(["cat", *paths], check=True).stdout for paths in (
            [f"/sys/kernel/sleepprof/{name}" for name in names],
            [f"{TRACEFS}/events/sched/{name}/id"
             for name in names.values()]))
    assert ours == theirs
    assert counter(each_kernel, "layout_version") == 1


@pytest.mark.kernels("6.1", "debug")
def test_probes_either_name_and_only_while_listened_to(each_kernel):
    symbol = {"6.1": "finish_task_switch.isra.0",
              "debug": "finish_task_switch"}[each_kernel.name]
    assert not kprobes(each_kernel)
    with listening(each_kernel):
        assert f" {symbol}+" in kprobes(each_kernel)
        assert re.search("sched_switch_finish: state=0x1 ",
                         each_kernel.run(
                             f"sleep 0.01; cat {TRACEFS}/trace").stdout)
    assert not kprobes(each_kernel)


@pytest.mark.parametrize("symbol, reason", [
    ("no_such_function", "cannot probe no_such_function"),
    ("kernel_halt", "never fires"),
    ("finish_task_switch.isra.0.cold", "is a fragment")])
def test_refuses_to_load_with_the_reason(guest, symbol, reason):
    with unloaded(guest):
        assert guest.run(["insmod", guest.module,
                          f"symbol={symbol}"]).returncode
        assert reason in last_message(guest)
        assert guest.run("ls /sys/kernel/sleepprof").returncode


def test_symbol_can_be_given(guest):
    with unloaded(guest):
        guest.run(["insmod", guest.module, "symbol=finish_task_switch.isra.0"],
                  check=True)
        assert play(guest, "module_events.c", "timers")["finish"]


def test_refuses_a_listener_with_the_reason(guest):
    with table_of(guest, 2**24):
        done = guest.run([guest.build("module_events.c"), "timers"])
    assert "Cannot allocate memory" in done.stderr
    assert "lower table_slots" in last_message(guest)


@pytest.mark.parametrize("command", [f"echo 1 >{FINISH}/enable",
                                     f"echo traceon >{FINISH}/trigger"],
                         ids=["enabled", "trigger"])
def test_unloads_under_a_tracefs_listener(guest, command):
    guest.run(command, check=True)
    assert kprobes(guest)
    with unloaded(guest):
        assert not kprobes(guest)
