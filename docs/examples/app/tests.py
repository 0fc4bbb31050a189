# SPDX-License-Identifier: GPL-2.0
"""The slow test run of docs/walkthroughs.md."""

import time
import unittest


def wait_until(deadline: float) -> None:
    while time.monotonic() < deadline:
        time.sleep(0.5)


class Sessions(unittest.TestCase):
    def test_expiry(self) -> None:
        deadline = time.monotonic() + 1.2
        wait_until(deadline)
        self.assertGreaterEqual(time.monotonic(), deadline)

    def test_total(self) -> None:
        self.assertEqual(sum(range(101)), 5050)


unittest.main()
