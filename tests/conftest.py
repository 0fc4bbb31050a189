# SPDX-License-Identifier: GPL-2.0
"""The fixtures that docs/dev/testing.md describes."""

import functools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import mounts
from harness.page import Page
from harness.runners import (BACKENDS, DEFAULT_KERNEL, ICOUNT, GuestMachine,
                             Host, SharedGuest)
from harness.simulation import simulator
from harness.stage import Stage
from lib import chromium, firefox, toolchain
from lib.kernels import KERNELS

# These also run the tests marked `smoke` without --full.
SMOKE_KERNELS = "6.12", "latest"
NO_BPF_KERNEL = "5.10"
# Where `backend` runs each back end.
BACKEND_PLACES = [
    "stock-host", "bpf-host", f"module-{DEFAULT_KERNEL}",
    *(pytest.param(f"bpf-{kernel}", marks=pytest.mark.full)
      for kernel in (DEFAULT_KERNEL, "6.12", "6.12-rt", "latest")),
    *(pytest.param(f"{name}-{NO_BPF_KERNEL}", marks=pytest.mark.full)
      for name in ("module", "stock"))]
# Tests start in this order: the long groups first, so that the workers finish
# together, and each place in one run, so that its guest boots once.
PLACES = tuple(dict.fromkeys(
    ["debug", ICOUNT, DEFAULT_KERNEL, "fresh", *KERNELS, "host"]))


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true",
                     help="add the slow tests and the other kernels")
    parser.addoption("--on", action="append", choices=PLACES,
                     help="only the tests that run in this place")
    parser.addoption("--icount-kernel", choices=KERNELS,
                     default=DEFAULT_KERNEL, help="for the timed tests")


def pytest_configure(config):
    # Whatever the developer has set, no test may ask a real server.
    os.environ.pop("DEBUGINFOD_URLS", None)
    os.environ.update(toolchain.SANITIZER_OPTIONS)
    # A shell's background job ignores these, and so would all that it starts.
    # A worker inherits the change, and may not be in its main thread.
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_generate_tests(metafunc):
    if "each_kernel" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("kernels")
    everyday = [DEFAULT_KERNEL]
    if metafunc.definition.get_closest_marker("smoke"):
        everyday += SMOKE_KERNELS
    metafunc.parametrize("each_kernel", [
        pytest.param(name, marks=() if name in everyday else pytest.mark.full)
        for name in (marker.args if marker else KERNELS)], indirect=True)


def parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def place(item):
    if "fresh_guest" in item.fixturenames:
        return "fresh"
    if "icount_guest" in item.fixturenames:
        return ICOUNT
    if "each_kernel" in parameters(item):
        return parameters(item)["each_kernel"]
    if "backend" in parameters(item):
        return parameters(item)["backend"].partition("-")[2]
    if "guest" in item.fixturenames:
        return DEFAULT_KERNEL
    return "host"


def architecture(item):
    kernel = KERNELS.get(place(item))
    return kernel.arch if kernel else toolchain.HOST


def pytest_itemcollected(item):
    """Keep on one worker the tests that share a guest or a file's fixtures."""
    if place(item) != "fresh":
        item.add_marker(pytest.mark.xdist_group(
            item.path.stem if place(item) == "host" else place(item)))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    def wanted(item):
        kernel = (config.getoption("icount_kernel") if place(item) == ICOUNT
                  else place(item))
        if kernel == NO_BPF_KERNEL and "bpf" in item.name:
            return False
        return (place(item) in (config.getoption("on") or PLACES)
                and (config.getoption("full")
                     or not item.get_closest_marker("full")))

    config.hook.pytest_deselected(
        items=[item for item in items if not wanted(item)])
    items[:] = sorted(filter(wanted, items),
                      key=lambda item: PLACES.index(place(item)))


@pytest.fixture(scope="session", autouse=True)
def private_mounts():
    private = mounts.make_private()
    if private:
        mounts.unmount_tracefs()
    return private


@pytest.fixture(autouse=True)
def no_tracefs_left(private_mounts):
    yield
    if private_mounts:
        mounts.unmount_tracefs()


@pytest.fixture(scope="session")
def stage():
    with tempfile.TemporaryDirectory(prefix="sleepprof-", dir="/tmp") as name:
        yield Stage(Path(name))


@pytest.fixture(scope="session")
def shared_guest(request, stage):
    shared = SharedGuest(stage, request.config.getoption("icount_kernel"))
    yield shared
    shared.close()


@pytest.fixture(autouse=True)
def no_idle_guest(request, shared_guest):
    """An idle --icount guest runs through its timers, and takes a CPU."""
    shared_guest.close_unless(place(request.node))


@pytest.fixture
def tmp_path(stage):
    """Replaces pytest's own with a folder that guests share."""
    folder = stage.scratch()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def sleepprof(request, stage):
    return stage.tool(architecture(request.node),
                      sanitized=place(request.node) == "host")


@pytest.fixture
def build(request, stage):
    if place(request.node) == ICOUNT:
        return request.getfixturevalue("icount_guest").build
    return functools.partial(stage.build, architecture(request.node))


@pytest.fixture(scope="session")
def host(stage):
    return Host(stage)


@pytest.fixture(scope="module")
def driver():
    with chromium.start() as started:
        yield started


@pytest.fixture(scope="module", params=[
    pytest.param(chromium, id="chromium"),
    pytest.param(firefox, id="firefox", marks=pytest.mark.full)])
def each_browser(request):
    with request.param.start() as started:
        yield started


@pytest.fixture
def visit(each_browser):
    """Opens a file in each browser in turn. The page must log no error."""
    def open_page(path):
        each_browser.get("about:blank")
        each_browser.get(path.as_uri())
        return Page(each_browser)

    yield open_page
    if each_browser.name != "firefox":
        assert each_browser.get_log("browser") == []


def watched(machine):
    yield machine
    machine.check_health()


@pytest.fixture
def guest(shared_guest):
    yield from watched(shared_guest.get(DEFAULT_KERNEL))


@pytest.fixture
def each_kernel(request, shared_guest):
    yield from watched(shared_guest.get(request.param))


@pytest.fixture(params=BACKEND_PLACES)
def backend(request, host, shared_guest):
    name, _, where = request.param.partition("-")
    if where != "host":
        yield from watched(shared_guest.get(where).using(name))
    elif name == "bpf" and (os.geteuid()
                            or not Path("/sys/kernel/btf/vmlinux").exists()):
        pytest.skip("BPF needs root, and a kernel with BTF")
    else:
        yield host.using(name)


@pytest.fixture(params=["stock", "bpf"])
def native(request, host):
    """The host, on each back end that it has."""
    if request.param == "bpf" and os.geteuid():
        pytest.skip("BPF needs root")
    return host.using(request.param)


@pytest.fixture
def icount_guest(shared_guest):
    yield from watched(shared_guest.get(ICOUNT))


@pytest.fixture(params=BACKENDS)
def timed(request, icount_guest):
    return icount_guest.using(request.param)


@pytest.fixture
def fresh_guest(request, stage):
    def boot(kernel=DEFAULT_KERNEL, **options):
        machine = GuestMachine(stage, kernel, **options)
        request.addfinalizer(machine.guest.close)
        request.addfinalizer(machine.check_health)
        return machine
    return boot


@pytest.fixture(params=BACKENDS)
def backend_name(request):
    return request.param


@pytest.fixture
def simulate(host, stage, tmp_path, backend_name):
    return simulator(host, stage.stand_in("simulation"), tmp_path,
                     backend_name)
