# SPDX-License-Identifier: BSD-2-Clause
"""Runs the kernel's portable cores on the host: each core/*_test.c, under the sanitizers."""

import subprocess
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
@pytest.mark.parametrize("test", sorted(TOP.glob("tests/core/*_test.c")), ids=lambda p: p.stem)
def test_core(test, sanitizers, tmp_path):
    flags = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", f"-I{TOP}/sys"]
    flags += [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    subprocess.run(["clang", *flags, test, "-o", tmp_path / "test"], check=True)
    subprocess.run([tmp_path / "test"], check=True, timeout=300)
