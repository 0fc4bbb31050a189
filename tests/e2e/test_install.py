# SPDX-License-Identifier: GPL-2.0
"""make install, and the man pages and completions that it installs."""

import os
import pty
import re
import select
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT

SUBCOMMANDS = "check", "diff", "inject", "record", "report", "top"
MAIN_SECTIONS = ("COMMANDS", "THE REPORT", "BACK ENDS", "PERMISSIONS",
                 "EXIT STATUS", "EXAMPLES")


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if not path.is_dir()}


def make(host, target, destination):
    host.run(["make", target, "PREFIX=/opt/x", f"DESTDIR={destination}"],
             check=True)


@pytest.fixture(scope="module")
def prefix(host):
    with tempfile.TemporaryDirectory() as destination:
        make(host, "install", destination)
        yield Path(destination, "opt/x")


def test_uninstall_removes_what_install_added(host, tmp_path):
    destination = tmp_path / "with space"
    make(host, "install", destination)
    assert files_under(destination) == {
        "opt/x/bin/sleepprof",
        "opt/x/lib/systemd/system/sleepprof.service",
        "opt/x/lib/sysusers.d/sleepprof.conf",
        "opt/x/libexec/sleepprof/sleepprof-pyroscope",
        "opt/x/libexec/sleepprof/sleepprof-spool",
        "opt/x/share/sleepprof/Containerfile",
        "opt/x/share/sleepprof/alerts.yml",
        "opt/x/share/sleepprof/daemonset.yml",
        "opt/x/share/bash-completion/completions/sleepprof",
        "opt/x/share/zsh/site-functions/_sleepprof",
        "opt/x/share/man/man1/sleepprof.1",
        *(f"opt/x/share/man/man1/sleepprof-{name}.1" for name in SUBCOMMANDS)}
    version = host.run([destination / "opt/x/bin/sleepprof", "--version"])
    assert re.fullmatch(r"sleepprof \d+\.\d+\.\d+\n", version.stdout)
    make(host, "uninstall", destination)
    assert files_under(destination) == set()


def bash_offers(host, prefix, line):
    words = ["sleepprof", *line.split(" ")]
    return host.run(["bash", "-c", f"""
        PATH={prefix}/bin:$PATH
        . {prefix}/share/bash-completion/completions/sleepprof
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _sleepprof
        echo "${{COMPREPLY[@]}}" """], check=True).stdout.split()


@pytest.mark.parametrize("words", [(), *zip(SUBCOMMANDS)], ids=" ".join)
def test_every_option_is_in_the_manual_and_completes(host, prefix, words):
    usage = host.run([prefix / "bin/sleepprof", *words, "--help"]).stdout
    options = set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", usage, re.M))
    assert "--help" in options
    page = prefix / "share/man/man1" / "-".join(["sleepprof", *words])
    manual = host.run(["man", "--warnings", "-l", f"{page}.1"], check=True,
                      env={"MANWIDTH": 200, "LC_ALL": "C.UTF-8"})
    assert manual.stderr == ""
    assert options <= set(re.findall(r"--[\w-]+", manual.stdout))
    assert options == set(bash_offers(host, prefix, " ".join([*words, "--"])))
    assert re.findall(r"^[A-Z][A-Z ]+$", manual.stdout, re.M) == [
        "NAME", "SYNOPSIS", "DESCRIPTION", "OPTIONS",
        *(() if words else MAIN_SECTIONS), "SEE ALSO"]


def test_whatis_can_read_a_page(host, prefix):
    done = host.run(["lexgrog", prefix / "share/man/man1/sleepprof-report.1"],
                    check=True)
    assert done.stdout.endswith('"sleepprof-report - report on a recording '
                                '(by default sleepprof.rec) or a perf.data '
                                'file"\n')


@pytest.mark.parametrize("line, words", [
    ("", " ".join(SUBCOMMANDS)),
    ("--backend ", "auto module bpf stock"),
    ("--format = ", "tree folded json html pprof trace perf prometheus"),
    ("top --group-by ", "name thread process cgroup container"),
    ("diff --format ", "tree html json"),
    ("--state ", ""),
    ("inject -", "-i --input -o --output -s --sched-stat -h --help --version"),
])
def test_bash_offers_all_and_no_more(host, prefix, line, words):
    assert sorted(bash_offers(host, prefix, line)) == sorted(words.split())


def test_bash_does_not_run_the_command(host, prefix, tmp_path):
    program = tmp_path / "program"
    program.write_text('#!/bin/sh\ntouch "$0.ran"\n')
    program.chmod(0o755)
    assert bash_offers(host, prefix, f"{program} COPYIN") == ["COPYING"]
    assert os.listdir(tmp_path) == ["program"]


COMPLETIONS = [
    ("rep", "report"),
    ("--backen", "--backend"),
    ("--backend sto", "stock"),
    ("--min 1ms --format fol", "folded"),
    ("report --format ht", "html"),
    ("report COPYIN", "COPYING"),
    ("-o COPYIN", "COPYING"),
    ("--wall -- sha512su", "sha512sum"),
    ("-- cat COPYIN", "COPYING"),
    ("record sha512su", "sha512sum"),
    ("cat COPYIN", "COPYING"),
    ("diff --norm", "--normalize"),
    ("top --group-by con", "container"),
]


@pytest.mark.parametrize("line, word", COMPLETIONS)
def test_bash_completes(host, prefix, line, word):
    assert set(bash_offers(host, prefix, line)) == {word}


def test_zsh_completes(prefix):
    """Types each line and a tab at a terminal, and reads what it became."""
    keyboard, terminal = pty.openpty()
    shell = subprocess.Popen(["zsh", "-f"], stdin=terminal, stdout=terminal,
                             stderr=terminal, cwd=ROOT, start_new_session=True,
                             env={**os.environ, "TERM": "dumb"})

    def answer(keys):
        os.write(keyboard, keys.encode())
        screen = ""
        while not (found := re.search(r"<<(.*)>>", screen)):
            assert select.select([keyboard], [], [], 60)[0], screen
            screen += os.read(keyboard, 4096).decode()
        return found[1].rstrip("=").split()

    try:
        answer(f"path=({prefix}/bin $path); "
               f"fpath=({prefix}/share/zsh/site-functions $fpath); "
               "autoload compinit; compinit -D -u; bindkey -e; "
               r"show() { print -r $'\x3c<'$BUFFER'>>'; BUFFER=; }; "
               "zle -N show; bindkey '^B' show; show\n")
        for line, word in COMPLETIONS:
            assert answer(f"sleepprof {line}\t\x02")[-1] == word, line
    finally:
        shell.kill()
        shell.wait()
        os.close(keyboard)
        os.close(terminal)
