# SPDX-License-Identifier: BSD-2-Clause
"""sys/conf/isolated.sh, on a mock build directory."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[1] / "sys/conf/isolated.sh"


@pytest.fixture
def check(tmp_path):
    (tmp_path / "Makefile").write_text("inner.o: $S/inner.c\ncommon.o: $S/common.c\n")
    for name in "inner", "outer":
        directory = tmp_path / "modules" / name
        directory.mkdir(parents=True)
        for file in f"{name}.ko", f"{name}.o", "common.o", "genoffset.o", "bus_if.o":
            (directory / file).touch()
    return lambda built, *modules, named="LXFI_MODULES": subprocess.run(
        ["sh", SCRIPT, tmp_path, built, named, *modules], capture_output=True, text=True
    )


def test_a_module_may_share_a_source_with_the_kernel(check):
    result = check("all", "outer")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("built", ["all", "some"])
def test_a_driver_in_the_kernel_is_refused(check, built):
    result = check(built, "inner", "outer")
    assert result.returncode == 1
    assert "LXFI_MODULES has inner, which is compiled into this kernel" in result.stderr
    assert "LXFI_DEFAULTS" not in result.stderr


def test_a_default_is_refused_as_one(check):
    message = check("all", "inner", named="LXFI_DEFAULTS").stderr
    assert "LXFI_DEFAULTS has inner" in message
    assert "'nomakeoptions LXFI_DEFAULTS'" in message


def test_an_unknown_name_is_refused_once_all_are_built(check):
    assert "no outre.ko was built" in check("all", "outre").stderr
    assert check("some", "outre").returncode == 0
