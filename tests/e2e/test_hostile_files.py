# SPDX-License-Identifier: GPL-2.0
"""A bad file costs its own names, and nothing more."""

import os
import random
import re
import shutil
import struct

import pytest

from harness.stacks import all_names, through, whole_through

SECTION_HEADER_SIZE = 64
SIZE_FIELD = 32
TERABYTE = 1 << 40


@pytest.fixture
def library(build, tmp_path):
    built = build("plugin.c", "-shared", "-fPIC", name="plugin.so")
    return tmp_path / shutil.copy(built, tmp_path)


@pytest.fixture
def run(host, build):
    """Runs the libraries, then shows that the program's stacks are intact."""
    def profile(*libraries):
        program = build("frames.c")
        report = host.profile(
            "--", "sh", "-c", '"$0" plugins "$@" && "$0"', program, *libraries,
            timeout=60).report
        whole_through(report, "main", "g", "f")
        return report
    return profile


def sections(host, path):
    """By name: (index, offset, size)."""
    return {name: (int(index), int(offset, 16), int(size, 16))
            for index, name, offset, size in re.findall(
                r"\[ *(\d+)\] (\.\S+) +\S+ +\w+ (\w+) (\w+)",
                host.run(["readelf", "-SW", path]).stdout)}


def test_corrupt_sections(host, run, library):
    dice = random.Random(1)
    copies = []
    for name, (_, offset, size) in sections(host, library).items():
        if not re.search("debug_[ial]|eh_frame|symtab|strtab|build-id", name):
            continue
        image = bytearray(library.read_bytes())
        for _ in range(size // 4):
            image[offset + dice.randrange(size)] = dice.randrange(256)
        copies.append(library.with_name(name))
        copies[-1].write_bytes(image)
    stacks = through(run(*copies), "g", "f")
    assert sum(stack["count"] for stack in stacks) == 2 * len(copies) + 1


def test_huge_sections(host, run, library):
    copies = []
    for name in (".symtab", ".strtab", ".shstrtab", ".debug_info", ".eh_frame",
                 ".note.gnu.build-id"):
        image = bytearray(library.read_bytes())
        table, = struct.unpack_from("<Q", image, 0x28)
        index = sections(host, library)[name][0]
        struct.pack_into("<Q", image, table + index * SECTION_HEADER_SIZE
                         + SIZE_FIELD, 24 << 30)
        copies.append(library.with_name(name))
        copies[-1].write_bytes(image)
        os.truncate(copies[-1], TERABYTE)
    assert "inside" in all_names(run(*copies))


def test_debug_file_is_a_fifo(host, run, library):
    host.run("objcopy --only-keep-debug plugin.so link && strip plugin.so && "
             "objcopy --add-gnu-debuglink=link plugin.so && "
             "rm link && mkfifo link", cwd=library.parent, check=True)
    assert "inside" not in all_names(run(library))


def test_shared_dwarf_is_a_fifo(host, run, library):
    fifo = library.with_name("common")
    host.run(f"cp plugin.so twin && dwz -m {fifo} plugin.so twin && "
             f"rm {fifo} && mkfifo {fifo}", cwd=library.parent, check=True)
    whole_through(run(library), "enter", "inside", "g")


def test_split_dwarf_is_a_fifo(host, run, library, request):
    source = request.config.rootpath / "tests/workloads/plugin.c"
    host.run(f"gcc -O2 -g -gsplit-dwarf -fPIC -c {source} && "
             "gcc -shared plugin.o -o plugin.so && "
             "rm plugin.dwo && mkfifo plugin.dwo", cwd=library.parent,
             check=True)
    whole_through(run(library), "enter", "inside", "g")
