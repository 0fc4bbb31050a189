# SPDX-License-Identifier: GPL-2.0
"""Processes in namespaces and cgroups, seen from outside and from inside."""

import json
import os
import re

import pytest

from harness.attach import outlive
from harness.stacks import all_names, whole_through

UNSHARE = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"
DOCKER_ID = "0123456789abcdef" * 4
DOCKER_CGROUP = f"/docker-{DOCKER_ID}.scope"


def rooted(machine):
    if machine.name == "host" and os.geteuid():
        pytest.skip("only root can make these namespaces")
    return machine


@pytest.fixture
def machine(backend):
    return rooted(backend)


@pytest.fixture
def native(host):
    return rooted(host)


def contained(program, *arguments, before=""):
    """As pid 1, from a file that exists only in its own mount namespace. The
    tool can open that file only while the program lives.
    """
    return (*UNSHARE, "sh", "-c",
            f'mount -t tmpfs none /mnt && cp "$0" /mnt/inner && {before}'
            'exec /mnt/inner "$@"', program, *arguments)


def thread_named(report, comm):
    thread, = (thread for thread in report["threads"]
               if thread["comm"] == comm)
    return thread


def test_from_outside(machine, build):
    report = outlive(machine, contained(build("frames.c"), "four", "stay"),
                     "done").report
    stack = whole_through(report, "main", "four_ways")[0]
    inner = thread_named(report, "inner")
    assert stack["pid"] == inner["pid"] != 1
    assert inner["inner_pid"] == inner["inner_tid"] == 1
    assert re.fullmatch(r"pidns:\d+", inner["container"])
    assert inner["command"] == "/mnt/inner"
    outer = thread_named(report, "unshare")
    assert outer["container"] != inner["container"]
    assert outer["inner_pid"] is None


def test_filter_by_container(native, build):
    report = native.profile("--only-container", "pidns:*", "--",
                            *contained(build("frames.c"), "four")).report
    assert "inner" in {stack["comm"] for stack in report["stacks"]}
    outside = {thread["tid"] for thread in report["threads"]
               if not (thread["container"] or "").startswith("pidns:")}
    assert not outside & {stack["tid"] for stack in report["stacks"]}


def test_from_inside(machine, build):
    script = ('mkfifo $2/ready; $1 stuck >$2/ready & read line <$2/ready; '
              f'echo $! >&2; $0 --backend {machine.backend} --format json '
              '-p $! --duration 300ms')
    done = machine.run([*UNSHARE, "sh", "-c",
                        "mount -t tmpfs none $2; " + script,
                        machine.sleepprof, build("frames.c"), "/mnt"],
                       check=True)
    report = json.loads(done.stdout)
    stack = whole_through(report, "main", "stuck")[0]
    assert stack["pid"] == int(done.stderr.split()[0]) < 10


def test_perf_map_under_the_inner_pid(native, build):
    report = outlive(native, contained(
        build("jit.c"), "true",
        "echo $ADDRESS 20 inside >$MAP; echo done; sleep infinity",
        before="mount -t tmpfs none /tmp && "), "done").report
    whole_through(report, "main", "inside", "callback")


@pytest.mark.parametrize("link", ["{}", "../../../../../../..{}"],
                         ids=["absolute", "relative"])
def test_link_cannot_leave_the_container(native, build, tmp_path, link):
    program = build("frames.c")
    native.run(f"objcopy --only-keep-debug {program} debug && "
               f"objcopy -S --add-gnu-debuglink=debug {program} bare",
               cwd=tmp_path, check=True)
    prepare = f"ln -s {link.format(tmp_path / 'debug')} /mnt/debug && "
    hide = f"mount -t tmpfs none {tmp_path} && "
    for before, named in (prepare, True), (prepare + hide, False):
        report = outlive(native, contained(tmp_path / "bare", "four", "stay",
                                           before=before), "done").report
        assert ("four_ways" in all_names(report)) == named


@pytest.mark.full
def test_named_by_its_runtime(guest, build):
    folder = "/sys/fs/cgroup" + DOCKER_CGROUP
    guest.run(["mkdir", folder], check=True)
    try:
        report = guest.profile("--", *contained(
            build("frames.c"), "four",
            before=f"echo $$ >{folder}/cgroup.procs && ")).report
    finally:
        guest.run(["rmdir", folder])
    inner = thread_named(report, "inner")
    assert inner["cgroup"] == DOCKER_CGROUP
    assert inner["container"] == "docker:" + DOCKER_ID[:12]


@pytest.mark.full
def test_moved_to_a_new_cgroup_without_exec(icount_guest):
    guest = icount_guest
    folder = "/sys/fs/cgroup" + DOCKER_CGROUP
    script = (f"mkdir {folder}; sleep 0.5; echo $$ >{folder}/cgroup.procs; "
              "sleep 0.1; true")
    # perf's own controller reaches no cgroup until some other one is enabled.
    guest.run("echo +pids >/sys/fs/cgroup/cgroup.subtree_control", check=True)
    try:
        report = guest.profile("--", "sh", "-c", script).report
    finally:
        guest.run(f"rmdir {folder}; "
                  "echo -pids >/sys/fs/cgroup/cgroup.subtree_control")
    assert thread_named(report, "sh")["cgroup"] == DOCKER_CGROUP


# sleepprof's pod has a cgroup namespace, and a mount of only its own cgroup.
# The quota is on the other pod, above its container.
FROM_A_POD = """set -e; cd /sys/fs/cgroup
mkdir -p pods/idle/a pods/own/a pods/shop{container}
echo +cpu | tee cgroup.subtree_control pods/cgroup.subtree_control >/dev/null
echo 20000 >pods/shop/cpu.max
sh -c 'while :; do :; done' >/dev/null 2>&1 & pid=$!
echo $pid >pods/shop{container}/cgroup.procs
echo $$ >pods/own/a/cgroup.procs
cd /
unshare --cgroup --mount sh -ec '
    umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
    grep -q "^0::/../../shop/" /proc/$0/cgroup
    "$@"' $pid {tool} --format=json --duration=3s --cgroup=/pods/shop
kill $pid"""


@pytest.mark.full
def test_another_pods_cgroup_and_quota(fresh_guest):
    guest = fresh_guest(load_module=False, icount=True)
    report = json.loads(guest.run(FROM_A_POD.format(
        tool=guest.sleepprof, container=DOCKER_CGROUP), check=True).stdout)
    assert thread_named(report, "sh")["cgroup"] == "/pods/shop" + DOCKER_CGROUP
    assert "quota of 0.2 CPUs" in report["findings"][0]["text"]
