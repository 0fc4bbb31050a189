# SPDX-License-Identifier: GPL-2.0
"""Threads that pass items through a queue, for so many milliseconds."""

import queue
import sys
import threading
import time

items = queue.SimpleQueue()


def consume():
    while items.get() is not None:
        sum(range(1000))


consumers = [threading.Thread(target=consume) for _ in range(4)]
for consumer in consumers:
    consumer.start()
for item in range(int(sys.argv[1])):
    time.sleep(0.001)
    items.put(item)
for consumer in consumers:
    items.put(None)
