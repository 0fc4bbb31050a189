# SPDX-License-Identifier: GPL-2.0
"""The shape of tools/: who includes whom, who calls whom, and struct tags."""

import graphlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

# What each folder may include beside itself, base/ and model/: a whole folder,
# or a header.
ALLOWED: dict[str, list[str]] = {
    "base": [],
    "model": ["rules"],
    "target": ["rules"],
    "perf": [],
    "perfdata": ["perf"],
    "capture": ["perf", "target", "rules"],
    "sleep": ["rules"],
    "request": ["rules"],
    "symbols": [],
    "unwind": ["symbols"],
    "runtime": ["unwind", "symbols", "rules"],
    "wait": [],
    "store": [],
    "session": ["target", "perfdata", "capture/capture.h", "sleep/tracker.h",
                "unwind/resolver.h", "unwind/sleepers.h", "runtime/runtimes.h",
                "request/meter.h", "wait", "store"],
    "graph": ["wait", "cause/scope.h", "cause/thresholds.h"],
    "span": ["graph", "wait", "rules/rank.h"],
    "cause": ["graph", "span", "wait"],
    "profile": ["wait"],
    "flight": ["cause/cause.h", "store"],
    "output": ["profile", "perfdata/writer.h", "wait"],
    "analysis": ["cause/cause.h", "output", "store/interval.h",
                 "store/on_file.h", "wait/suspended.h"],
    "cmd": ["analysis", "capture/check.h", "output", "perfdata/inject.h",
            "session/input.h", "session/resolvers.h", "session/session.h",
            "flight/flight.h", "store/interval.h", "store/record_file.h",
            "target/live.h"],
    "main.c": ["cmd/commands.h"],
}
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.S)
EXPORTED = re.compile(r"^(?!static\b)[a-z][^;(){}=]*?\b(\w+)\([^;{}]*\)\n\{",
                      re.M)
TAG = re.compile(r"\b(?:struct|enum|union) (\w+) \{")


def may_include(folder: str, header: str) -> bool:
    other = header.partition("/")[0]
    if other not in (*ALLOWED, "rules", ".."):
        return True
    common = [folder, "base"] + ["model"] * (folder != "base")
    return bool({other, header} & {*common, *ALLOWED[folder]})


def wrong_includes(path: Path, text: str) -> Iterator[str]:
    folder = path.parts[1]
    if folder not in ALLOWED:
        yield f"{path}: {folder} is not in scripts/lib/layering.py"
        return
    for number, line in enumerate(text.splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
        if include and not may_include(folder, include[1]):
            yield f"{path}:{number}: {folder} may not include {include[1]}"


def repeated_tags(code: Mapping[Path, str]) -> Iterator[str]:
    places = defaultdict(list)
    for path, text in code.items():
        for tag in TAG.findall(text):
            places[tag].append(str(path))
    for tag, paths in places.items():
        if len(paths) > 1:
            yield f"{' and '.join(paths)}: each defines the tag {tag}"


def call_circle(code: Mapping[Path, str]) -> Iterator[str]:
    units = {str(path): text for path, text in code.items()
             if path.suffix == ".c"}
    home = {name: path for path, text in units.items()
            for name in EXPORTED.findall(text)}
    calls = {path: {home[name]
                    for name in re.findall(r"(?<![.>\w])(\w+)\(", text)
                    if name in home} - {path}
             for path, text in units.items()}
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as error:
        yield "calls run in a circle: " + " <- ".join(error.args[1])


def complaints(texts: Mapping[Path, str]) -> Iterator[str]:
    """Takes all the C of tools/, by paths relative to the checkout."""
    code = {path: COMMENT_OR_STRING.sub("", text)
            for path, text in texts.items()}
    for path, text in texts.items():
        yield from wrong_includes(path, text)
    yield from repeated_tags(code)
    yield from call_circle(code)
