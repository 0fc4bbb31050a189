# SPDX-License-Identifier: GPL-2.0
"""Data moves one way through tools/: check that the includes do too."""

import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

# The stages in order, each with the headers that later ones may include.
DATA_HEADERS: dict[str, list[str]] = {
    "base": ["*"],
    "source": ["event.h", "perf_format.h"],
    "record": ["record.h"],
    "sleep": ["stream.h"],
    "stack": [],
    "store": [],
    "cause": ["wait.h", "diagnosis.h"],
    "profile": ["profile.h", "merge.h", "calltree.h", "comparison.h"],
    "output": [],
}
STAGES = list(DATA_HEADERS)
WIRING = "cmd"


def objection(stage: str, header: str) -> str | None:
    other, _, name = header.partition("/")
    if other == "..":
        return "name it from tools/"
    if other == stage or other not in (*STAGES, WIRING):
        return None
    if other == WIRING or STAGES.index(other) > STAGES.index(stage):
        return f"{other}/ comes after {stage}/"
    if not any(fnmatch(name, pattern) for pattern in DATA_HEADERS[other]):
        return f"it is not a data header of {other}/"
    return None


def complaints(path: Path, text: str) -> Iterator[str]:
    """path is relative to the checkout, and under tools/."""
    stage = path.parts[1]
    if stage in (WIRING, "main.c"):
        return
    if stage not in STAGES:
        yield f"{path}: {stage} is not a stage"
        return
    for number, line in enumerate(text.splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
        if include and (reason := objection(stage, include[1])):
            yield f"{path}:{number}: may not include {include[1]}: {reason}"
