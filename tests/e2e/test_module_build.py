# SPDX-License-Identifier: GPL-2.0
"""The module builds cleanly where it is supported, and refuses elsewhere."""

import pytest

from lib import module
from lib.common import Failure
from lib.kernels import KERNELS, PackagedKernel

pytestmark = pytest.mark.full


@pytest.mark.parametrize("kernel", KERNELS)
def test_no_warning_from_gcc_or_sparse(kernel):
    assert module.diagnose(KERNELS[kernel], ["W=1", "C=1"]) == ""


def test_debian_11_is_refused_with_the_supported_range():
    kernel = PackagedKernel("5.10", suites=("bullseye",))
    with pytest.raises(Failure) as refusal:
        module.diagnose(kernel, ["CC=gcc"])
    first_error = next(line for line in refusal.value.output.splitlines()
                       if "error" in line)
    assert "supports Linux 5.18 and later" in first_error
