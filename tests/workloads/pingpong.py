# SPDX-License-Identifier: GPL-2.0
"""pingpong.py ROUNDS [wait]: pingpong.c, in Python.

With $IDLE_THREADS, each process first starts so many threads that only wait.
"""

import os
import resource
import sys
import threading
import time


def receive(fd):
    os.read(fd, 1)


def start_idle_threads(count):
    never = threading.Event()
    for _ in range(count):
        threading.Thread(target=never.wait, daemon=True).start()
    # A profiler reads each new thread's stack once, which is no sleep's cost.
    time.sleep(count / 200)


def own_sleeps():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def main(rounds):
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    there, back = os.pipe(), os.pipe()
    child = os.fork()
    start_idle_threads(int(os.environ.get("IDLE_THREADS", 0)))
    if not child:
        before = own_sleeps()
        for _ in range(rounds):
            receive(there[0])
            os.write(back[1], b".")
        slept = own_sleeps() - before
        # The exit of its threads is no part of the rounds.
        receive(there[0])
        os.write(back[1], b"%d" % slept)
        os._exit(0)
    if sys.argv[2:]:
        print(f"{os.getpid()},{child}", flush=True)
        receive(0)
    before = own_sleeps()
    began = time.monotonic_ns()
    for _ in range(rounds):
        os.write(there[1], b".")
        receive(back[0])
    elapsed = time.monotonic_ns() - began
    slept = own_sleeps() - before
    os.write(there[1], b".")
    print("clock rounds", elapsed, slept + int(os.read(back[0], 32)))
    os.wait()


main(int(sys.argv[1]))
