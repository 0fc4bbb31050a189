# SPDX-License-Identifier: GPL-2.0
"""What conftest.py's fixtures are made of. See docs/dev/testing.md."""

from lib.common import ROOT
from lib.guest import KernelTrouble

__all__ = ["ROOT", "KernelTrouble"]
