# SPDX-License-Identifier: GPL-2.0
"""A guest's hardware, as a QEMU command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from . import toolchain
from .archive import open_archive
from .common import CACHE, cached, say
from .kernels import Kernel

SUITE = "trixie"
DISK_REQUESTS_PER_SECOND = 200
# An emulated clock falls behind the host's, which dates the files. Without a
# lead, one could seem to have been written after the guest mapped it.
CLOCK_LEAD = timedelta(days=1)
KERNEL_ARGUMENTS = (
    "loglevel=5", "panic=-1", "oops=panic", "panic_on_warn=1",
    # A busy host is not a broken timer.
    "no_timer_check", "tsc=reliable",
    # Seconds of self-tests and probing.
    "cryptomgr.notests", "noreplace-smp", "edd=off",
)


@dataclass(frozen=True)
class Board:
    package: str
    emulator: str
    machine: str
    cpu: str
    console: str


# Wide vector instructions are slower to emulate than to do without. The
# older pc board routes interrupts in an ACPI loop that times out under KASAN.
BOARDS = {
    "amd64": Board("qemu-system-x86", "qemu-system-x86_64",
                   "q35,sata=off,smbus=off,i8042=off",
                   "qemu64,+rdrand,+ssse3,+sse4.1,+sse4.2,+popcnt", "ttyS0"),
    "arm64": Board("qemu-system-arm", "qemu-system-aarch64",
                   "virt,gic-version=3",
                   "max,pauth-impdef=on,sve=off,sme=off", "ttyAMA0"),
}


@dataclass(frozen=True)
class Hardware:
    cpus: int = 2
    memory_mib: int = 3072
    icount: bool = False
    # Host folders that the guest may write, and whose changes it sees.
    shares: Sequence[Path] = ()
    kernel_arguments: Sequence[str] = ()


def escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def emulator(board: Board) -> list[str]:
    """Debian 13's QEMU, run from the cache with its own libraries.

    So every host emulates the same machine, and counts the same instructions.
    """
    def fill(root: Path) -> None:
        say(f"fetching {board.package} into {root}")
        with open_archive([SUITE], toolchain.HOST) as archive:
            archive.unpack(archive.closure([board.package]), root)

    usr = cached(CACHE / "qemu", [SUITE, board.package], fill) / "usr"
    libraries = usr / "lib" / toolchain.TRIPLETS[toolchain.HOST]
    return [f"{libraries}/ld-linux-x86-64.so.2",
            "--library-path", str(libraries), f"{usr}/bin/{board.emulator}",
            "-L", f"{usr}/share/qemu", "-L", f"{usr}/share/seabios"]


def processors(hardware: Hardware) -> list[str]:
    if hardware.icount:
        return ["-icount", "shift=0,sleep=off"]
    return ["-smp", str(hardware.cpus)]


def export(tag: str, path: Path, options: str = "") -> list[str]:
    return ["-virtfs", f"local,mount_tag={tag},path={escape(path)},"
            f"security_model=none,multidevs=remap{options}"]


def command(kernel: Kernel, hardware: Hardware, folder: Path,
            port_fd: int) -> list[str]:
    """The folder holds initramfs and disk, and receives console."""
    board = BOARDS[kernel.arch]
    arguments = (f"console={board.console}", *KERNEL_ARGUMENTS,
                 *hardware.kernel_arguments)
    return [
        *emulator(board), "-machine", board.machine, "-cpu", board.cpu,
        # With a thread for each CPU, one can go on running code that another
        # has patched, and crash the guest as a tracepoint is turned on or off.
        "-accel", "tcg,thread=single", *processors(hardware),
        "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        "-m", str(hardware.memory_mib),
        "-rtc", f"base={datetime.now(UTC) + CLOCK_LEAD:%FT%T}",
        "-kernel", str(kernel.image), "-initrd", str(folder / "initramfs"),
        "-append", " ".join(arguments),
        "-serial", f"file:{folder}/console",
        "-device", "virtio-serial-pci,max_ports=2",
        "-chardev", f"socket,id=agent,fd={port_fd}",
        "-device", "virtserialport,chardev=agent",
        "-drive", f"file={escape(folder)}/disk,format=raw,if=virtio,"
        f"cache=unsafe,throttling.iops-total={DISK_REQUESTS_PER_SECOND}",
        *export("root", Path("/"), ",readonly=on"),
        *(export("system", toolchain.system_root(kernel.arch), ",readonly=on")
          if kernel.arch != toolchain.HOST else []),
        *(word for number, path in enumerate(hardware.shares)
          for word in export(f"share{number}", path)),
    ]
