# SPDX-License-Identifier: GPL-2.0
"""Debian's kernel source, and small kernels built from it."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from .archive import BOOKWORM, open_archive
from .common import CACHE, JOBS, Failure, Word, cached, read_list, run, say

PACKAGE = "linux-source-6.12"


def fill(folder: Path) -> None:
    say(f"fetching {PACKAGE} into {folder}")
    unpacked = folder / "package"
    with open_archive(BOOKWORM, "amd64") as archive:
        archive.unpack([PACKAGE], unpacked)
    run("tar", "-x", "--no-same-owner", "--strip-components=1", "-C", folder,
        "-f", unpacked / "usr/src" / f"{PACKAGE}.tar.xz")
    shutil.rmtree(unpacked)


def tree() -> Path:
    return cached(CACHE / "source", [PACKAGE], fill)


def make(output: Path, words: Sequence[Word]) -> str:
    return run("nice", "-n", "19", "make", "-s", f"-j{JOBS}", "-C", tree(),
               f"O={output}", *words, merge=True)


def build(output: Path, options: Path, flags: Sequence[Word]) -> None:
    """Build, in output, a kernel with the options and nothing else."""
    say(f"building a kernel in {output}; this takes minutes, once")
    make(output, [*flags, f"KCONFIG_ALLCONFIG={options}", "allnoconfig"])
    granted = (output / ".config").read_text().splitlines()
    refused = [line for line in read_list(options) if line not in granted]
    if refused:
        raise Failure(f"{options}: unmet dependencies: {' '.join(refused)}")
    make(output, flags)
