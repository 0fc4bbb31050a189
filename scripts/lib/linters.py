# SPDX-License-Identifier: GPL-2.0
"""Every static check. Each takes files and returns its complaints."""

import functools
import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import layering, module, source
from .common import CACHE, JOBS, ROOT, Failure, Word, digest, run
from .kernels import KERNELS

Files = Sequence[Path]  # relative to the checkout

# checkpatch's advice to use what only the kernel has.
KERNEL_ONLY = (
    "ARRAY_SIZE", "AVOID_EXTERNS", "NAKED_SSCANF", "NEW_TYPEDEFS",
    "PREFER_DEFINED_ATTRIBUTE_MACRO", "PREFER_FALLTHROUGH", "SSCANF_TO_KSTRTO",
    "STRCPY", "STRNCPY", "VOLATILE", "ENOSYS", "MACRO_WITH_FLOW_CONTROL")


def project_files() -> list[Path]:
    """Also in an unpacked archive, where git cannot list them."""
    found = []
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = set(subfolders) - {".git", "build", "__pycache__"}
        found += [Path(folder, name).relative_to(ROOT) for name in names
                  if not name.endswith(".mod.c")]
    return sorted(found)


def language(path: Path) -> str | None:
    by_suffix = {".c": "c", ".h": "c", ".py": "python", ".sh": "shell",
                 ".bash": "shell"}
    if path.suffix:
        return by_suffix.get(path.suffix)
    with open(ROOT / path, "rb") as file:
        first = file.readline(80).rstrip()
    if not first.startswith(b"#!"):
        return None
    if b"python" in first:
        return "python"
    return "shell" if first.endswith(b"sh") else None


def select(files: Files, wanted: str, under: str = "") -> list[Path]:
    return [path for path in files
            if language(path) == wanted and path.is_relative_to(under)]


def complaints(*argv: Word) -> str:
    """What a checker printed, if it failed."""
    try:
        run(*argv, cwd=ROOT)
    except Failure as failure:
        return (failure.output or str(failure)).rstrip() + "\n"
    return ""


def all_at_once(files: Files, *argv: Word) -> str:
    return complaints(*argv, *files) if files else ""


def remembered(inputs: Iterable[Word], check: Callable[[], str]) -> str:
    """Skip a slow check whose inputs have passed it before."""
    passed = CACHE / "lint" / digest([Path(__file__), *inputs])
    if passed.exists():
        return ""
    found = check()
    if not found:
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return found


def one_by_one(files: Files, check: Callable[[Path], str]) -> str:
    with ThreadPoolExecutor(JOBS) as pool:
        return "".join(pool.map(check, files))


def clang_format(files: Files) -> str:
    def check(path: Path) -> str:
        wrong = complaints("clang-format", "--dry-run", "--Werror", path)
        return wrong and f"{path}: run clang-format -i on it\n"

    return one_by_one(select(files, "c"), check)


def checkpatch(files: Files) -> str:
    def check(path: Path) -> str:
        in_kernel = any(map(path.is_relative_to, ("module", "tests/kunit")))
        flags = [] if in_kernel else ["--ignore", ",".join(KERNEL_ONLY)]
        return remembered(
            [str(path), ROOT / path, ROOT / ".checkpatch.conf"],
            lambda: complaints(source.tree() / "scripts/checkpatch.pl",
                               *flags, "--file", path))

    return one_by_one(select(files, "c"), check)


@functools.cache
def compiler_flags() -> list[str]:
    output = run("make", "-s", "-f", "Makefile", "-f", "scripts/lib/flags.mk",
                 "flags", cwd=ROOT)
    return shlex.split(output.partition("FLAGS ")[2])


def clang_tidy(files: Files) -> str:
    def check(path: Path) -> str:
        rule = run("gcc", "-MM", "-MG", *flags, path, cwd=ROOT).split()[1:]
        read = [ROOT / name for name in rule if (ROOT / name).is_file()]
        return remembered(
            [*flags, *read, ROOT / ".clang-tidy"],
            lambda: complaints("clang-tidy", "--quiet", path, "--", *flags))

    units = [path for path in select(files, "c", "tools")
             if path.suffix == ".c"]
    flags = compiler_flags() if units else []
    return one_by_one(units, check)


def sparse(files: Files) -> str:
    """With W=1, on one kernel. The full suite covers the others."""
    sources = module.sources()
    if not any(ROOT / path in sources for path in files):
        return ""
    kernel = KERNELS["6.1"]
    return remembered([str(kernel.root), *sources],
                      lambda: module.diagnose(kernel, ["W=1", "C=1"]))


def layers(files: Files) -> str:
    return "".join(
        f"{complaint}\n" for path in select(files, "c", "tools")
        for complaint in layering.complaints(path, (ROOT / path).read_text()))


def shellcheck(files: Files) -> str:
    return all_at_once(select(files, "shell"), "shellcheck", "--format=gcc")


def flake8(files: Files) -> str:
    return all_at_once(select(files, "python"),
                       "/usr/bin/python3", "-m", "flake8")


def mypy(files: Files) -> str:
    typed = [path for path in select(files, "python")
             if not path.is_relative_to("tests")]
    return all_at_once(typed, "/usr/bin/python3", "-m", "mypy")


CHECKS: dict[str, Callable[[Files], str]] = {
    "clang-format": clang_format,
    "checkpatch": checkpatch,
    "layering": layers,
    "shellcheck": shellcheck,
    "flake8": flake8,
    "mypy": mypy,
    "sparse": sparse,
    "clang-tidy": clang_tidy,
}


def check(name: str, files: Files) -> bool:
    """Run one check, print what it found, and return whether it passed."""
    try:
        found = CHECKS[name](files)
    except Failure as failure:
        found = f"{failure}\n"
    print(f"{found}{name}: {'FAILED' if found else 'ok'}", flush=True)
    return not found
