# SPDX-License-Identifier: GPL-2.0
"""The first file system of a guest: busybox, drivers, init and the agent."""

import lzma
import shutil
import tempfile
from pathlib import Path

from . import toolchain
from .common import CACHE, ROOT, cached, run
from .kernels import Kernel

INIT = ROOT / "scripts/guest/init"
AGENT = ROOT / "scripts/guest/agent.c"
DRIVERS = ("virtio_pci", "virtio_console", "virtio_blk", "9pnet_virtio", "9p",
           "overlay", "ext4")


def pack(tree: Path) -> bytes:
    """A cpio archive of tree. The kernel accepts several, end to end."""
    with tempfile.NamedTemporaryFile() as archive:
        run("sh", "-c", 'find . -mindepth 1 | cpio -o -H newc -R 0:0 -O "$0"',
            archive.name, cwd=tree)
        return archive.read()


def copy_drivers(kernel: Kernel, folder: Path) -> None:
    """Unpack the drivers, under names that sort in loading order."""
    plan = run("modprobe", "--dirname", kernel.root, "--config", "/dev/null",
               "--set-version", kernel.release, "--show-depends", "--all",
               *DRIVERS)
    paths = dict.fromkeys(Path(line.split()[1]) for line in plan.splitlines()
                          if line.startswith("insmod"))
    for number, path in enumerate(paths):
        content = path.read_bytes()
        if path.suffix == ".xz":
            content = lzma.decompress(content)
        name = path.name.removesuffix(".xz")
        (folder / f"{number:02}-{name}").write_bytes(content)


def fill(kernel: Kernel, folder: Path) -> None:
    tree = folder / "tree"
    for name in "bin", "dev", "drivers", "proc", "sys":
        (tree / name).mkdir(parents=True)
    shutil.copy(INIT, tree)
    shutil.copy(toolchain.system_root(kernel.arch) / "bin/busybox",
                tree / "bin")
    run(toolchain.compiler(kernel.arch), "-O2", "-s", "-static",
        "-o", tree / "agent", AGENT)
    copy_drivers(kernel, tree / "drivers")
    (folder / "initramfs").write_bytes(pack(tree))
    shutil.rmtree(tree)


def write(kernel: Kernel, settings: str, path: Path) -> None:
    """Write an initramfs whose init will source the settings."""
    fixed = cached(CACHE / "initramfs" / kernel.name,
                   [str(kernel.root), INIT, AGENT, Path(__file__)],
                   lambda folder: fill(kernel, folder))
    with tempfile.TemporaryDirectory() as tree:
        Path(tree, "settings").write_text(settings)
        path.write_bytes((fixed / "initramfs").read_bytes() + pack(Path(tree)))
