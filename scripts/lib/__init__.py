# SPDX-License-Identifier: GPL-2.0
"""What the development scripts and the test harness share."""
