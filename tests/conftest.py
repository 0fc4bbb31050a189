# SPDX-License-Identifier: GPL-2.0
"""The fixtures that docs/testing.md describes."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.machines import GuestMachine, Host, SharedGuest
from harness.stage import Stage
from lib import toolchain
from lib.kernels import KERNELS

DEFAULT_KERNEL = "6.1"
EVERYDAY_KERNELS = "6.1", "6.12", "latest"
# Tests run in this order, so that each shared guest boots once.
PLACES = "host", *KERNELS, "fresh"


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true",
                     help="add the slow tests and the other kernels")
    parser.addoption("--on", action="append", choices=PLACES,
                     help="only the tests that run in this place")


def pytest_configure():
    # Whatever the developer has set, no test may ask a real server.
    os.environ.pop("DEBUGINFOD_URLS", None)


def pytest_generate_tests(metafunc):
    if "each_kernel" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("kernels")
    metafunc.parametrize("each_kernel", [
        pytest.param(name, marks=() if name in EVERYDAY_KERNELS
                     else pytest.mark.full)
        for name in (marker.args if marker else KERNELS)], indirect=True)


def place(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if ("fresh_guest" in item.fixturenames
            or parameters.get("fast_backend") == "module"):
        return "fresh"
    if "each_kernel" in parameters:
        return parameters["each_kernel"]
    if "guest" in item.fixturenames or parameters.get("backend") == "module":
        return DEFAULT_KERNEL
    return "host"


def architecture(item):
    kernel = KERNELS.get(place(item))
    return kernel.arch if kernel else toolchain.HOST


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    def wanted(item):
        return (place(item) in (config.getoption("on") or PLACES)
                and (config.getoption("full")
                     or not item.get_closest_marker("full")))

    config.hook.pytest_deselected(
        items=[item for item in items if not wanted(item)])
    items[:] = sorted(filter(wanted, items),
                      key=lambda item: PLACES.index(place(item)))


@pytest.fixture(scope="session")
def stage():
    with tempfile.TemporaryDirectory(prefix="sleepprof-", dir="/tmp") as name:
        yield Stage(Path(name))


@pytest.fixture(scope="session")
def shared_guest(stage):
    shared = SharedGuest(stage)
    yield shared
    shared.close()


@pytest.fixture
def tmp_path(stage):
    """Replaces pytest's own with a folder that guests share."""
    folder = stage.scratch()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def sleepprof(request, stage):
    return stage.tool(architecture(request.node))


@pytest.fixture
def build(request, stage):
    return functools.partial(stage.build, architecture(request.node))


@pytest.fixture(scope="session")
def host(stage):
    return Host(stage)


def watched(machine):
    yield machine
    machine.check_health()


@pytest.fixture
def guest(shared_guest):
    yield from watched(shared_guest.get(DEFAULT_KERNEL))


@pytest.fixture
def each_kernel(request, shared_guest):
    yield from watched(shared_guest.get(request.param))


@pytest.fixture(params=["stock", "module"])
def backend(request):
    return request.getfixturevalue(
        "host" if request.param == "stock" else "guest")


@pytest.fixture(params=["stock", "module"])
def fast_backend(request):
    """By the host's clock, an emulated guest may be too slow for a storm."""
    if request.param == "stock":
        return request.getfixturevalue("host")
    return request.getfixturevalue("fresh_guest")(icount=True)


@pytest.fixture
def fresh_guest(request, stage):
    def boot(kernel=DEFAULT_KERNEL, **options):
        machine = GuestMachine(stage, kernel, **options)
        request.addfinalizer(machine.guest.close)
        request.addfinalizer(machine.check_health)
        return machine
    return boot
