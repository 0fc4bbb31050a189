# SPDX-License-Identifier: GPL-2.0
"""gil.py SECONDS: three threads that compute, among idle ones."""
import queue
import sys
import threading
import time


def compute(deadline):
    while time.monotonic() < deadline:
        sum(range(1000))


def main():
    jobs = queue.Queue()
    for _ in range(4):
        threading.Thread(target=jobs.get, daemon=True).start()
    deadline = time.monotonic() + float(sys.argv[1])
    threads = [threading.Thread(target=compute, args=[deadline])
               for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


main()
