# SPDX-License-Identifier: GPL-2.0
"""A written recording that has requests."""

import math
from collections import Counter
from typing import NamedTuple

from harness.program import Program
from harness.recordings import MS, Thread, entry, field, signed, varint

SLICE, GAUGE, REQUEST = 18, 19, 20
KNOWS_REQUESTS = 1 << 9
# By enum part_kind.
QUEUE, RUNNING, CPU, CALL, SLEEP, UNATTRIBUTED = range(6)


def packed(numbers):
    return b"".join(map(varint, numbers))


def bucket(ns):
    """64 to an octave."""
    shift = int(math.log2(ns)) - 6
    return 64 * shift + (ns >> shift)


def endpoint(address="127.0.0.1:80", name="shop", pid=100, upstream=False,
             peer=None):
    fields = {1: address, 2: upstream, 3: ":" in address, 4: signed(pid),
              6: name, 10: signed(7 if peer else 0), 11: peer or ""}
    return b"".join(field(*pair) for pair in fields.items())


class Part(NamedTuple):
    kind: int
    ns: int
    thread: Thread | None = None
    upstream: str = ""
    count: int = 1


class Served(Program):
    def answer(self, at, latencies, queued=0, tallies={}, **where):
        """Requests that ended in the 100 ms from `at` on."""
        counts = dict(sorted(Counter(map(bucket, latencies)).items()))
        known = {0: len(latencies), 1: len(latencies), 2: sum(latencies),
                 3: queued * len(latencies), **tallies}
        self.entries.append(entry(SLICE, {
            1: endpoint(**where), 2: self.start_ns + at + 100 * MS,
            3: 100 * MS, 4: packed(known.get(i, 0) for i in range(15)),
            5: max(latencies, default=0),
            6: packed(b - a for a, b in zip([0, *counts], counts)),
            7: packed(counts.values())}))
        return self

    def gauge(self, at, count, oldest=0, **where):
        self.entries.append(entry(GAUGE, {
            1: endpoint(**where), 2: self.start_ns + at, 3: self.start_ns,
            4: count, 6: oldest}))
        return self

    def request(self, at, parts, unfinished=False, shared=False, **where):
        """A chosen request, whose parts follow one another."""
        message, ns = b"", 0
        for part in parts:
            message += field(6, b"".join(field(*pair) for pair in {
                1: part.kind, 2: part.ns, 3: part.upstream,
                4: signed(part.thread.tid if part.thread else 0),
                5: part.count - 1, 6: ns}.items() if pair[1]))
            ns += part.ns
        self.entries.append(field(REQUEST, message + b"".join(
            field(*pair) for pair in {
                1: endpoint(**where), 2: self.start_ns + at, 3: ns,
                5: unfinished, 7: shared}.items())))
        return self
