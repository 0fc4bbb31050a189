# SPDX-License-Identifier: GPL-2.0
"""docs/fleet.md: the unit, the DaemonSet, the alerts and a real Prometheus."""

import errno
import json
import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from harness import ROOT
from harness.fleet import FLEET, unit_setting
from harness.metrics import Metrics
from harness.goroutines import GoRecording
from harness.recordings import report
from harness.timing import MS, total

SECOND = 1000 * MS
SYS_CLONE3 = 435


def test_alerts(host):
    host.run(["promtool", "test", "rules",
              ROOT / "tests/fixtures/alerts_test.yml"], check=True)


def test_alerts_and_manual_name_real_metrics(host, tmp_path):
    host.run([host.sleepprof, "--interval=1m", "-o", "a.json",
              "--on-file=true", "--report=m.prom", "--", "sleep", "0.01"],
             cwd=tmp_path, check=True)
    served = host.run([host.sleepprof, "report", "--format=prometheus",
                       ROOT / "tests/fixtures/requests.rec"], check=True)
    parked = GoRecording().park("sleep", ["main.main"])
    texts = [(tmp_path / "m.prom").read_text(), served.stdout,
             parked.tree(host.sleepprof, "--format=prometheus")]
    names = {name for text in texts for name, _ in Metrics(text)}
    histograms = {name.removesuffix("_bucket") for name in names}
    for path in FLEET / "alerts.yml", ROOT / "docs/fleet.md":
        used = set(re.findall(r"\bsleepprof_([a-z_]+)\b", path.read_text()))
        assert used and used <= names | histograms


def test_systemd_accepts_the_unit(host, tmp_path):
    host.run(["make", "install-fleet", f"PREFIX={tmp_path}",
              f"BINDIR={host.sleepprof.parent}"], check=True)
    done = host.run(["systemd-analyze", "verify", "--man=no",
                     tmp_path / "lib/systemd/system/sleepprof.service"])
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_daemonset_runs_what_the_unit_runs():
    pod = yaml.safe_load((FLEET / "daemonset.yml").read_text())[
        "spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert [part for word in container["command"]
            for part in word.split("=")] == unit_setting("ExecStart")
    assert {f"CAP_{name}" for name in container[
        "securityContext"]["capabilities"]["add"]} == {
            *unit_setting("AmbientCapabilities"), "CAP_IPC_LOCK",
            "CAP_SYS_NICE"}
    # CRI-O's default profile allows perf_event_open only with CAP_SYS_ADMIN.
    assert container["securityContext"]["seccompProfile"] == {
        "type": "Unconfined"}
    assert {word.rpartition("=")[2].rpartition("/")[0]
            for word in container["command"] if re.search("=/(var|run)", word)
            } == {mount["mountPath"] for mount in container["volumeMounts"]
                  if not mount.get("readOnly")}
    assert [mount["mountPath"] for mount in container["volumeMounts"]
            if mount.get("readOnly")] == ["/sys/kernel/tracing"]


# Root's own manager applies the sandbox as pid 1 would. The workload is
# another user's, in a folder that is closed to the service's. Its C library
# has been replaced, and its symbols lie behind a link in its own mount
# namespace. A dump follows its stall, as the guest's other stalls can use up
# the trigger's five files. tracefs lists the calls that gave EPERM or ENOSYS.
UNDER_SYSTEMD = """set -ex
export XDG_RUNTIME_DIR=/run XDG_CACHE_HOME=/var/cache XDG_STATE_HOME=/var/lib
export XDG_CONFIG_HOME=/var/lib SYSTEMD_UNIT_PATH=/run/units:
sysctl -q kernel.perf_event_paranoid=2
mount -t tmpfs tmpfs /run
mkdir -p /usr/lib/debug /run/systemd/system /run/units/sleepprof.service.d
cp {tool} /usr/bin/sleepprof
cp -r {installed}/usr/libexec/sleepprof /usr/libexec/
cp {installed}/usr/lib/systemd/system/* /run/units
printf '[Service]\\nStandardError=append:/run/errors\\n' \\
    >/run/units/sleepprof.service.d/errors.conf
touch /run/errors; tail -f /run/errors >&2 &
systemd-sysusers {installed}/usr/lib/sysusers.d/sleepprof.conf
inside() {{
    mkdir /sys/fs/cgroup/$1
    sh -c 'echo $$ >/sys/fs/cgroup/$0/cgroup.procs; exec "$@"' "$@"
}}
await() {{
    set +x
    until [ "$(find $1 -name "$2" | wc -l)" -ge $3 ]; do sleep 0.5; done
    set -x
}}

install -d -o nobody -m 700 /run/shop; cp {workload} /run/shop/shop
cp /lib/x86_64-linux-gnu/libc.so.6 /run/shop
mkfifo /run/in /run/out
inside shop.service unshare -m sh -ec '
    mount -t tmpfs tmpfs /usr/lib/debug
    mkdir -p {debug.parent}; cp {out}/shop.debug /usr/lib/debug
    ln -s ../../shop.debug {debug}
    LD_LIBRARY_PATH=/run/shop exec setpriv --reuid=nobody \\
        /run/shop/shop lock 0 3000 1500' </run/in >/run/out &
exec 3>/run/in 4</run/out
read -r line <&4
rm /run/shop/libc.so.6; cp /bin/true /run/shop/libc.so.6
exits=/sys/kernel/tracing/events/raw_syscalls/sys_exit
echo '(ret == -1 || ret == -38) && comm ~ "sleepprof*"' >$exits/filter
echo 1 >$exits/enable
inside manager /lib/systemd/systemd --user --unit=basic.target \\
    --log-target=console >&2 &
await /run/systemd private 1
systemctl --user start sleepprof
await /run/sleepprof control 1
echo dump >/run/sleepprof/control
await /var/lib/sleepprof 'stall-*' 1
grep -E '^(Uid|CapEff|Seccomp):' \\
    "/proc/$(systemctl --user show -P MainPID sleepprof)/status"
touch -d '8 days ago' /var/lib/sleepprof/old-20250131T235900.000Z.rec
echo >&3; read -r line <&4
echo dump >/run/sleepprof/control
systemctl --user stop sleepprof
systemctl --user show -p Result sleepprof
cp /var/lib/sleepprof/* {out}
cat /sys/kernel/tracing/trace >{out}/refused
setpriv --reuid=nobody cat /var/cache/sleepprof/sleepprof.prom >{out}/m.prom
"""


@pytest.mark.full
def test_the_unit_under_systemd(host, fresh_guest, build, tmp_path):
    host.run(["make", "install-fleet", "PREFIX=/usr",
              f"DESTDIR={tmp_path}/installed"], check=True)
    host.run(f"objcopy --only-keep-debug {build('stalls.c')} shop.debug && "
             f"strip -o shop {build('stalls.c')}", cwd=tmp_path, check=True)
    first, rest = re.search(r"Build ID: (..)(\w+)", host.run(
        ["readelf", "-n", tmp_path / "shop"]).stdout).groups()
    guest = fresh_guest(load_module=False)
    done = guest.run(UNDER_SYSTEMD.format(
        tool=guest.sleepprof, installed=tmp_path / "installed", out=tmp_path,
        debug=Path(f"/usr/lib/debug/.build-id/{first}/{rest}.debug"),
        workload=tmp_path / "shop"), check=True)
    assert re.fullmatch(r"Uid:\t[1-9].*\nCapEff:\t000001c400080004\n"
                        r"Seccomp:\t2\nResult=success\n", done.stdout)
    assert "--on-file" not in done.stderr
    refused = set(re.findall(r"NR (\d+) = (-\d+)",
                             (tmp_path / "refused").read_text()))
    # RestrictNamespaces hides clone3(), and the C library uses clone().
    assert refused == {(str(SYS_CLONE3), str(-errno.ENOSYS))}
    assert not list(tmp_path.glob("old-*"))
    assert list(tmp_path.glob("waits-*.pb.gz"))
    metrics = Metrics((tmp_path / "m.prom").read_text())
    assert metrics.sum("stalls_total", workload="shop.service") >= 1
    assert metrics.sum("blocked_seconds_total", workload="shop.service",
                       wait="mutex", verdict="harmful") > 1
    results = [report(host, "--only-cgroup=*/shop.service", path)
               for path in tmp_path.glob("stall-*.rec")]
    assert {result["backend"] for result in results} == {"bpf"}
    assert any("routes_lock" in stall["text"]
               and "rebuild_routes" in stall["text"]
               for result in results for stall in result["stalls"])


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return "%s:%d" % probe.getsockname()


@contextmanager
def running(*argv):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.full
def test_prometheus_finds_the_convoy(host, build, tmp_path):
    """The manual's query, over 30 s in place of 5 minutes."""
    query = re.search(r"^ +(topk\(.*)", (ROOT / "docs/fleet.md").read_text(),
                      re.M)[1].replace("[5m]", "[30s]")
    exporter, server = free_address(), free_address()
    (tmp_path / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "200ms"},
        "rule_files": [str(FLEET / "alerts.yml")],
        "scrape_configs": [{"job_name": "node",
                            "static_configs": [{"targets": [exporter]}]}]}))
    for name in "shop", "cron":
        (tmp_path / name).write_bytes(build("planted.c").read_bytes())
        (tmp_path / name).chmod(0o755)

    def ask(text, **when):
        with build_opener(ProxyHandler({})).open(
                f"http://{server}/api/v1/query?"
                + urlencode({"query": text, **when})) as answer:
            return json.load(answer)["data"]["result"]

    with ExitStack() as stack:
        stack.enter_context(running(
            "prometheus-node-exporter", f"--web.listen-address={exporter}",
            "--collector.disable-defaults", "--collector.textfile",
            f"--collector.textfile.directory={tmp_path}", "--log.level=error"))
        stack.enter_context(running(
            "prometheus", f"--web.listen-address={server}",
            f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/data", "--log.level=error"))
        host.run([host.sleepprof, "record", "--interval=200ms", "-o", "r.rec",
                  "--report=m.prom", "--report=whole.json", "--", "sh", "-c",
                  "./shop hot_mutex 40000 & ./cron timer_loop 40000; wait"],
                 cwd=tmp_path, check=True)
        whole = json.loads((tmp_path / "whole.json").read_text())
        end = whole["start_realtime_ns"] / SECOND + 38
        rows = ask(query, time=end)
        assert ask("node_textfile_scrape_error")[0]["value"][1] == "0"
    first = max(rows, key=lambda row: float(row["value"][1]))
    same_time = report(host, "--from=8s", "--until=38s",
                       *tmp_path.glob("r-*.rec"))
    expected = total(stack for stack in same_time["stacks"] if (
        stack["wait"], stack["verdict"]) == ("mutex", "harmful")) / 30 / SECOND
    print("Prometheus:", first, "JSON:", expected)
    assert (first["metric"]["workload"], first["metric"]["wait"]) == (
        "shop", "mutex")
    assert float(first["value"][1]) == pytest.approx(expected, rel=0.05)


# The first count outlasts the ten seconds in which the buffers fill. On-CPU
# samples would go on filling the caches of code addresses for minutes.
# mallinfo2() counts the free chunks in a thread's cache as allocated.
CHURN = """set -e; cd /dev/shm; mkfifo in out ask heap
GLIBC_TUNABLES=glibc.malloc.tcache_count=0 LD_PRELOAD={meter} \\
    {tool} record -a --keep=1s --trigger=500ms -o s.rec --interval=1s \\
    --no-cpu-stacks --report=m.prom --report=p.pb.gz & tool=$!
until [ -e m.prom ]; do kill -0 $tool; sleep 0.2; done
{churn} <in >out &
exec 3>in 4<out 5>ask 6<heap
for count in 1000 9000; do
    echo $count >&3; read -r line <&4
    awk '/^RssAnon/ {{ print $2 }}' /proc/$tool/status
    cp m.prom {out}/$count.prom
    echo >&5; head -n 1 <&6
done
kill $tool; wait $tool"""


@pytest.mark.full
def test_churn_takes_no_more_memory_or_series(fresh_guest, build, tmp_path):
    guest = fresh_guest(load_module=False, icount=True)
    done = guest.run(CHURN.format(
        tool=guest.sleepprof, out=tmp_path, churn=build("cgroup_churn.c"),
        meter=build("heap_meter.c", "-shared", "-fPIC")),
        check=True, timeout=1200)
    short_kib, short_heap, long_kib, long_heap = map(int, done.stdout.split())
    early, late = (Metrics((tmp_path / f"{count}.prom").read_text())
                   for count in (1000, 9000))
    print(short_kib, long_kib, "KiB resident;", short_heap, long_heap,
          "bytes allocated;", len(early), len(late), "series;",
          *(each.sum("watched_seconds_total") for each in (early, late)), "s")
    late.check_follows(early)
    assert 100 < len(late.services()) <= 201 and "other" in late.services()
    # A leak of 32 bytes, malloc's least, for each process would be more.
    assert long_heap - short_heap < 9000 * 32
    assert long_kib < 1.1 * short_kib


WITH_CAPABILITIES = """sysctl -q kernel.perf_event_paranoid=2
cd /dev/shm; install -o nobody -m 700 {workload} shop
cp /lib/x86_64-linux-gnu/libc.so.6 .
LD_LIBRARY_PATH=/dev/shm setpriv --reuid=nobody ./shop hot_mutex 600000 &
pid=$!
until [ "$(ls /proc/$pid/task | wc -l)" -gt 4 ]; do sleep 0.2; done
rm libc.so.6
for list in {lists}; do
    prlimit --memlock=unlimited setpriv --reuid=daemon --inh-caps=$list \\
        --ambient-caps=$list {tool} --backend=bpf -f -p $pid --duration=2s \\
        >stacks && grep -q 'with_lock.*;do_futex;' stacks && echo $list
done
kill $pid"""


@pytest.mark.full
def test_each_capability_is_needed(fresh_guest, build):
    """For both halves of another user's stacks, whose libc is deleted."""
    needed = [name.lower().replace("cap_", "+")
              for name in unit_setting("AmbientCapabilities")]
    lists = [",".join(name for name in needed if name != left_out)
             for left_out in (None, *needed)]
    guest = fresh_guest(load_module=False)
    done = guest.run(WITH_CAPABILITIES.format(
        tool=guest.sleepprof, workload=build("planted.c"),
        lists=" ".join(lists)), check=True)
    assert done.stdout.split() == lists[:1], done.stderr
