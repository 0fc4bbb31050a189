# SPDX-License-Identifier: GPL-2.0
"""The kernels we test on, each unpacked into a folder laid out like /."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .archive import BOOKWORM, open_archive
from .common import CACHE, Word, cached, run, say


@dataclass(frozen=True)
class Kernel:
    name: str
    # What follows "linux-image-" in the meta package, whose dependencies
    # name the current ABI.
    flavour: str
    suites: tuple[str, ...] = BOOKWORM
    arch: str = "amd64"
    # For a kernel of another Debian release: what builds its modules there.
    toolchain: tuple[str, ...] = ()

    @cached_property
    def root(self) -> Path:
        recipe = [self.flavour, *self.suites, *self.toolchain]
        return cached(CACHE / "kernels" / self.name, recipe, self.fill)

    @property
    def image(self) -> Path:
        beside_modules = self.modules / "vmlinuz"
        if beside_modules.exists():
            return beside_modules
        return self.root / "boot" / f"vmlinuz-{self.release}"

    @property
    def modules(self) -> Path:
        return next(self.root.glob("lib/modules/*"))

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def headers(self) -> Path:
        """As make sees them."""
        root = Path("/") if self.toolchain else self.root
        return root / "usr/src" / f"linux-headers-{self.release}"

    def kbuild(self, folder: Path) -> list[Word]:
        """The make command for the module whose source is in folder."""
        # Type information for BPF would need pahole and serves no test.
        make: list[Word] = ["make", "-s", "-C", self.headers, f"M={folder}",
                            "CONFIG_DEBUG_INFO_BTF_MODULES="]
        if not self.toolchain:
            return make
        return ["bwrap", "--bind", self.root, "/", "--dev", "/dev",
                "--bind", "/proc", "/proc", "--tmpfs", "/tmp",
                "--bind", folder, folder, "--setenv", "PATH", "/usr/bin",
                *make]

    def fill(self, root: Path) -> None:
        say(f"fetching kernel {self.name} into {root}")
        with open_archive(self.suites, self.arch) as archive:
            packages = {
                package for part in ("image", "headers")
                for package in archive.dependencies(
                    f"linux-{part}-{self.flavour}",
                    r"linux-(image|binary|modules|headers|kbuild|base)-")}
            if self.toolchain:
                packages.update(archive.closure(self.toolchain))
            archive.unpack(sorted(packages), root)
        if self.toolchain:
            (root / "usr/bin/awk").symlink_to("mawk")
        else:
            relocate_headers(root)
        for modules in root.glob("lib/modules/*"):
            run("depmod", "--basedir", root, modules.name)


def relocate_headers(root: Path) -> None:
    """Debian's headers find their common part by an absolute path."""
    for makefile in root.glob("usr/src/linux-headers-*/Makefile"):
        makefile.write_text(re.sub(r"(?<=\s)/usr/src/", f"{root}/usr/src/",
                                   makefile.read_text()))


KERNELS = {kernel.name: kernel for kernel in (
    Kernel("6.1", "amd64"),
    Kernel("6.12", "6.12-amd64"),
    Kernel("6.12-rt", "6.12-rt-amd64"),
    Kernel("latest", "amd64", ("trixie", "trixie-backports"), toolchain=(
        "bash", "binutils", "coreutils", "dash", "diffutils", "findutils",
        "gcc", "grep", "libdw1t64", "libssl3t64", "make", "mawk", "pahole",
        "perl-base", "sed", "sparse")),
)}
