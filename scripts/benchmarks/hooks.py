# SPDX-License-Identifier: GPL-2.0
"""Which of BPF's hooks a busy server's loss comes from.

As in throughput.py, but each contender is sleepprof with some hooks detached.
"""

import signal

from .frame import Options
from .throughput import Contender, compare, sleepprof
from .throughput_loads import LOADS, Load

# Patterns for the names of the programs in bpf/.
PROGRAMS = {
    "`sched_waking`": "on_waking",
    "`sched_exit_tp`, and so every sleep's stack": "on_sched_exit",
    "the four on timers": "*timer_expire_*",
    "`sk_data_ready`": "*_data_ready",
    "`sock_recv_length`": "*_receive",
    "`sock_send_length`": "*_send",
    "all but `sched_switch`": "!(on_switch)",
    "all": "*"}


def contenders(options: Options, load: Load) -> dict[str, Contender]:
    library = options.build("drop_hooks.c", "-shared", "-fPIC")
    tool = sleepprof(options, load, "bpf")
    return {"with every hook": Contender(tool), **{
        f"without {name}": Contender(
            ["env", f"LD_PRELOAD={library}", f"DROP_HOOKS={pattern}", *tool],
            first_signal=signal.SIGURG)
        for name, pattern in PROGRAMS.items()}}


def run(options: Options) -> None:
    compare(options, options.choose(list(LOADS)), contenders)
