# SPDX-License-Identifier: GPL-2.0
"""Unpack Debian packages of any suite or architecture into a folder.

apt runs on a private state, so this needs no root and installs nothing. It
still verifies signatures and obeys the machine's proxy settings.
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .common import Failure, Word, run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
BOOKWORM = ("bookworm", "bookworm-security")


def mirror(label: str = "Debian") -> str:
    """Where this machine's apt gets the archive with that label."""
    found = run("apt-get", "indextargets", "--format", "$(REPO_URI)",
                f"Label: {label}").split()
    if not found:
        raise Failure(f"apt knows no {label} archive: add one to its sources "
                      "and run apt-get update")
    return found[0]


@dataclass
class Archive:
    state: Path
    arch: str

    def apt(self, tool: str, *words: Word, cwd: Path | None = None) -> str:
        options = {
            "Dir::Etc::SourceList": self.state / "sources.list",
            "Dir::Etc::SourceParts": self.state / "none",
            "Dir::Etc::Preferences": self.state / "preferences",
            "Dir::Etc::PreferencesParts": self.state / "none",
            "Dir::State": self.state,
            "Dir::State::status": self.state / "status",
            "Dir::Cache": self.state,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "APT::Architecture": self.arch,
            "APT::Architectures": self.arch,
            "APT::Install-Recommends": "false",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
        }
        flags = [f"-o{name}={value}" for name, value in options.items()]
        return run(tool, *flags, *words, cwd=cwd)

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """What package needs, directly or not, through names that match."""
        listing = self.apt("apt-cache", "depends", "--important", package)
        found = []
        for name in re.findall(r"Depends: ([^<\s]+)", listing):
            if re.match(pattern, name):
                found += [name, *self.dependencies(name, pattern)]
        return sorted(set(found))

    def closure(self, packages: Sequence[str]) -> list[str]:
        """The packages and all they need on an empty system."""
        plan = self.apt("apt-get", "install", "--simulate", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages: Sequence[str], root: Path) -> None:
        """Add the packages' files to root, which gets a merged /usr."""
        for name in "bin", "sbin", "lib", "lib64":
            if not (root / name).is_symlink():
                (root / "usr" / name).mkdir(parents=True)
                (root / name).symlink_to(f"usr/{name}")
        with tempfile.TemporaryDirectory(dir=self.state) as folder:
            self.apt("apt-get", "download", *packages, cwd=Path(folder))
            for deb in sorted(Path(folder).iterdir()):
                run("bash", "-o", "pipefail", "-c",
                    'dpkg-deb --fsys-tarfile "$0" | tar -x -C "$1" '
                    "--keep-directory-symlink --no-same-owner", deb, root)


@contextmanager
def open_archive(suites: Sequence[str], arch: str) -> Iterator[Archive]:
    """Fetch the indexes of suites. The newest version in any of them wins."""
    with tempfile.TemporaryDirectory(prefix="sleepprof-apt-") as folder:
        state = Path(folder)
        for name in "none", "lists/partial", "archives/partial":
            (state / name).mkdir(parents=True)
        (state / "status").touch()
        (state / "preferences").write_text(
            "Package: linux-*\nPin: release o=Debian Backports\n"
            "Pin-Priority: 500\n")
        with open(state / "sources.list", "w") as sources:
            for suite in suites:
                security = suite.endswith("-security")
                uri = mirror("Debian-Security" if security else "Debian")
                print(f"deb [signed-by={KEYRING}] {uri} {suite} main",
                      file=sources)
        archive = Archive(state, arch)
        archive.apt("apt-get", "update", "--error-on=any")
        yield archive
