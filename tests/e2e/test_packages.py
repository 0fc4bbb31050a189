# SPDX-License-Identifier: GPL-2.0
"""What is committed builds, and its packages work on a clean Debian 12."""

import json
import os
import shlex

import pytest

from harness import ROOT
from lib.archive import mirror
from lib.common import CACHE, SYSTEM_PATH, cached, run
from lib.kernels import KERNELS

pytestmark = pytest.mark.full

HOUR = 3600
KERNEL = KERNELS["6.1"]
# Changed by any package, or DKMS's own signing key.
BOOKKEEPING = ("var/log/", "var/cache/", "var/lib/dpkg/", "var/lib/apt/",
               "var/lib/dkms/mok.", "tmp/")


def test_clone_builds_the_tool_and_the_module(host, tmp_path):
    clone = tmp_path / "clone"
    host.run(["git", "-c", "safe.directory=*", "clone", ROOT, clone],
             check=True)
    host.run(f"make -j2 && make -j2 module KDIR={KERNEL.headers} && "
             "build/sleepprof --version && test -s sleepprof.ko",
             cwd=clone, timeout=HOUR, check=True)
    assert host.run("git status --porcelain", cwd=clone).stdout == ""


class System:
    """A minimal Debian with a kernel and its headers, and nothing of ours."""

    def __init__(self, host, root):
        self.host, self.root = host, root

    def shell(self, script):
        return self.host.run(
            ["bwrap", "--bind", self.root, "/", "--dev", "/dev", "--proc",
             "/proc", "--ro-bind", "/etc/resolv.conf", "/etc/resolv.conf",
             "--ro-bind", "/etc/hosts", "/etc/hosts", "--chdir", "/",
             "sh", "-ec", script], timeout=HOUR, check=True,
            env={"PATH": SYSTEM_PATH, "DEBIAN_FRONTEND": "noninteractive",
                 "LC_ALL": "C"}).stdout

    def bootstrap(self):
        run("debootstrap", "--variant=minbase", "bookworm", self.root,
            mirror())
        with open(self.root / "etc/apt/sources.list", "a") as sources:
            print("deb", mirror("Debian-Security"), "bookworm-security main",
                  file=sources)
        (self.root / "etc/hosts").touch()
        self.shell("apt-get update; apt-get -y --no-install-recommends "
                   f"install tiny-initramfs linux-image-{KERNEL.release} "
                   f"linux-headers-{KERNEL.release}; apt-get clean")

    def files(self):
        names = run("find", self.root, "-mindepth", "1", "-printf", "%P\n")
        return {name for name in names.splitlines()
                if not name.startswith(BOOKKEEPING)}


@pytest.fixture
def system(host, stage):
    if os.geteuid():
        pytest.skip("only root can bootstrap a Debian system")
    clean = cached(CACHE / "roots/clean", [KERNEL.release],
                   lambda folder: System(host, folder / "root").bootstrap())
    root = stage.subfolder("clean") / "root"
    run("cp", "-a", clean / "root", root)
    return System(host, root)


@pytest.fixture
def packages(host, tmp_path):
    """Built from an archive, which has neither .git nor untracked files."""
    host.run(f"git -c 'safe.directory=*' archive HEAD | tar -x -C {tmp_path}",
             check=True)
    return host.run([tmp_path / "scripts/package"], timeout=HOUR,
                    check=True).stdout.split()


def test_packages_install_work_and_leave_nothing(system, packages, build,
                                                 fresh_guest):
    run("cp", *packages, build("split.c"), system.root / "tmp")
    system.shell("""apt-get update
        for deb in /tmp/*.deb; do
            apt-get -y --no-install-recommends satisfy \
                "$(dpkg-deb -f $deb Depends)"
        done""")
    before = system.files()
    system.shell("dpkg -i /tmp/*.deb")
    assert f"{KERNEL.release}, x86_64: installed" in system.shell(
        "dkms status sleepprof")

    inside = """mount -t proc proc /proc; mount -t sysfs sysfs /sys
        modprobe sleepprof
        echo 1 >/proc/sys/kernel/perf_event_paranoid
        setpriv --reuid=nobody --regid=nogroup --clear-groups \
            sleepprof --format json -- /tmp/split 5 1"""
    done = fresh_guest(KERNEL.name, load_module=False).run(
        f"mount --bind /dev {system.root}/dev && "
        f"chroot {system.root} sh -ec {shlex.quote(inside)}", check=True)
    report = json.loads(done.stdout)
    assert report["backend"] == "module"
    for function in "short_wait", "long_wait":
        assert 5 == sum(
            stack["count"] for stack in report["stacks"]
            if stack["state"] == "S" and {"main", function}
            <= {frame["name"] for frame in stack["frames"]})

    system.shell("apt-get -y purge sleepprof sleepprof-dkms")
    assert system.files() == before
    assert "sleepprof" not in system.shell(
        f"cat /lib/modules/{KERNEL.release}/modules.dep")
