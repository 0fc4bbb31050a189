# SPDX-License-Identifier: GPL-2.0
"""The module builds cleanly, and finds out what each kernel has."""

import pytest

from lib import module
from lib.kernels import KERNELS

pytestmark = pytest.mark.full


@pytest.mark.parametrize("kernel", KERNELS)
def test_no_warning_from_gcc_or_sparse(kernel):
    assert module.diagnose(KERNELS[kernel], ["W=1", "C=1"]) == ""


SINCE_5_18 = {"FILE_F_EP", "TASK___STATE",
              "KRETPROBE_FIND_RET_ADDR",
              "__TASK_STATE_INDEX", "SCHED_SWITCH_PREV_STATE"}
SINCE_6_3 = SINCE_5_18 | {"ONE_PERF_CONTEXT", "SOCK_TRACEPOINTS"}


@pytest.mark.parametrize("kernel, features", [
    ("5.10", set()),
    ("6.1", SINCE_5_18),
    ("6.12", SINCE_6_3),
    ("latest", SINCE_6_3 | {"SCHED_EXIT_TP",
                            "SCHED_PROCESS_EXIT_GROUP_DEAD"})])
def test_features_are_found(kernel, features):
    header = module.build(KERNELS[kernel]).parent / "module" / module.GENERATED
    assert {line.removeprefix("#define HAVE_")
            for line in header.read_text().splitlines()} == features
