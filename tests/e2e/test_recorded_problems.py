# SPDX-License-Identifier: GPL-2.0
"""The diagnosis of real servers, from the benchmark's recordings."""

import functools
import json
import re
import subprocess
from collections import Counter

import pytest

from benchmarks.diagnosis import PROBLEMS
from benchmarks.diagnosis_judge import SHARE_POINTS, judge, median_difference
from benchmarks.diagnosis_recording import Results
from benchmarks.diagnosis_user import USER
from harness import ROOT
from harness.recordings import unpacked
from lib.toolchain import HOST

RESULTS = Results(ROOT / "tests/fixtures/diagnosis")
COLUMNS = "bpf", "module", "stock", USER
MAX_WORDS = 60
# The problems whose cause is not named. A change that names one takes it out.
NOT_NAMED = {
    "bpf": {
        "late_sqlite_busy", "python_gil"},
    "module": {
        "io_uring_upstream", "logging_lock", "postgres_memory_limit",
        "python_cpu_bound", "python_gil", "python_saturated_pool",
        "stall_java", "unseen_ninja_download_timeout"},
    "stock": {
        "apache_keepalive_backlog", "asyncio_upstream", "fastapi_n_plus_1",
        "haproxy_maxconn_queue", "haproxy_slow_backend", "io_uring_upstream",
        "java_vthread_pool", "mariadb_metadata_lock", "mariadb_row_lock",
        "nginx_upstream", "node_upstream", "php_max_children",
        "postgres_log_sync", "postgres_lost_standby", "postgres_memory_limit",
        "postgres_open_transaction", "redis_log_sync", "stall_redis",
        "three_tier_all", "tokio_mutex", "unseen_fastapi_serial_gets",
        "unseen_lighttpd_stuck_cgi", "unseen_pgbouncer_small_pool",
        "unseen_tornado_blocking_call", "unseen_varnish_slow_backend",
        "unseen_waitress_few_threads"},
    USER: {
        "apache_keepalive_backlog", "asyncio_upstream", "big_fork",
        "fastapi_n_plus_1", "go_context_timeout", "gunicorn_flock",
        "haproxy_maxconn_queue", "haproxy_slow_backend", "io_uring_upstream",
        "java_vthread_pool", "mariadb_metadata_lock", "mariadb_row_lock",
        "nginx_upstream", "node_upstream", "php_max_children",
        "postgres_log_sync", "postgres_lost_standby", "postgres_memory_limit",
        "postgres_open_transaction", "requests_pool", "three_tier_all",
        "tokio_mutex", "tomcat_log_lock", "unseen_fastapi_serial_gets",
        "unseen_lighttpd_stuck_cgi", "unseen_pgbouncer_small_pool",
        "unseen_varnish_slow_backend", "unseen_waitress_few_threads"},
}
# What the module's guest, with one CPU, and an ordinary user cannot set up.
NOT_RECORDED = {"module": {"openmp_healthy", "openmp_imbalance"},
                USER: {"php_slow_dns", "stall_cpu"}}
# In that slow guest, some requests of these twins did take over 300 ms.
SLOW_TWINS = {"module": {"puma_healthy", "tokio_healthy"}}

each_column = pytest.mark.parametrize("column", COLUMNS)


@functools.cache
def judge_once(sleepprof, column):
    return judge(sleepprof, RESULTS, column, PROBLEMS)


@pytest.fixture
def judgements(sleepprof, column):
    return judge_once(sleepprof, column)


def names(judgements, condition):
    return {each.problem.name for each in judgements if condition(each)}


def wording_faults(finding):
    text = finding["text"]
    clauses = Counter(clause.strip(". ") for clause
                      in re.split(r"[,;:] |\. ", text))
    return [fault for fault, is_there in [
        ("address", re.search(r"\b0x[0-9a-f]{5,}", text)),
        ("share", finding["share"] < .01
         or re.search(r"(<1|(?<![\d.])0(\.\d+)?)%", text)),
        ("repeated", any(count > 1 and clause.count(" ") >= 2
                         for clause, count in clauses.items())),
        ("long", len(text.split()) > MAX_WORDS)] if is_there]


@each_column
def test_every_problem_is_recorded(judgements, column):
    assert (names(judgements, lambda each: each.outcome == "skipped")
            == NOT_RECORDED.get(column, set()))
    assert ({path.name for path in RESULTS.folder.glob(f"*-{column}.rec")}
            == {RESULTS.recording(each.problem, column).name
                for each in judgements if each.outcome != "skipped"})


@each_column
def test_the_first_finding_names_the_cause(judgements, column):
    assert (names(judgements, lambda each: each.problem.cause
                  and each.outcome not in ("named", "skipped"))
            == NOT_NAMED[column])


@each_column
def test_nothing_is_misjudged(judgements, column):
    assert not names(judgements, lambda each: each.outcome == "all-clear"
                     or each.called_idle)
    assert (names(judgements, lambda each: each.outcome == "false alarm"
                  or each.own_stalls) == SLOW_TWINS.get(column, set()))


@pytest.mark.parametrize("column", ["bpf", "module", "stock"])
def test_a_share_is_what_the_mend_removes(judgements):
    assert median_difference(judgements) <= SHARE_POINTS


@each_column
def test_wording(judgements):
    findings = [finding for each in judgements for finding in each.findings]
    assert len(findings) > 50
    assert [(finding["text"], faults) for finding in findings
            if (faults := wording_faults(finding))] == []


@pytest.mark.parametrize("text, share, expected", [
    ("It spent 10.5% of its time at f(), and 20% at g().", .1, []),
    ("It waited on futex 0x7f6e181c3d38.", .5, ["address"]),
    ("It spent 0.4% of its time at f().", .5, ["share"]),
    ("It spent <1% of its time at f().", .5, ["share"]),
    ("It waited at f().", .009, ["share"]),
    ("It waited, which was running, which was running.", .5, ["repeated"]),
    ("word " * (MAX_WORDS + 1), .5, ["long"])])
def test_the_wording_check(text, share, expected):
    assert wording_faults({"text": text, "share": share}) == expected


@each_column
def test_the_default_report_fits_40_lines_of_100_columns(stage, judgements,
                                                         column):
    """The plain build starts far sooner than the sanitized one."""
    sleepprof = stage.tool(HOST)
    for each in judgements:
        if each.outcome == "skipped":
            continue
        text = subprocess.run(
            [sleepprof, "report", RESULTS.recording(each.problem, column)],
            env={"LC_ALL": "C.UTF-8"}, capture_output=True, check=True,
            encoding="utf-8").stdout
        lines = text.splitlines()
        assert len(lines) <= 40 and max(map(len, lines)) <= 100, text
        assert "(idle)" not in text
        for finding in each.findings[:3]:
            assert finding["text"] in " ".join(text.split())


def test_no_recording_has_a_private_path():
    assert [path.name for path in RESULTS.folder.glob("*.rec")
            if re.search(rb"/(root|home|work)/",
                         unpacked(path.read_bytes()))] == []


def test_one_goroutines_wait_for_a_mutex_is_not_called_a_timer(sleepprof):
    """Its thread goes on when the timer of the mutex's holder runs out."""
    report = json.loads(subprocess.check_output(
        [sleepprof, "report", "--format=json",
         RESULTS.folder / "go_mutex-bpf.rec"]))
    kinds = {step["kind"] for request in report["requests"]
             for step in request["steps"]}

    assert "unattributed" in kinds and "timer" not in kinds
