# SPDX-License-Identifier: BSD-2-Clause
"""Overflows a stack in a moving module. That ends the guest, so the host runs this.

ADELIE_IMAGE=guest.img pytest tests/sys/rerand/overflow_test.py
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

VM = Path(__file__).resolve().parents[3] / "release/adelie-vm"
SCRIPT = """
kldload rerand_calls && kldrerand enable rerand_calls &&
/usr/tests/sys/rerand/ask debug.rerand_calls.overflow "$1"
"""


@pytest.mark.parametrize("without_ddb", ["0", "1"])
def test_panic_names_the_functions(without_ddb, tmp_path):
    log = tmp_path / "console"
    command = [VM, "run", "--image", os.environ["ADELIE_IMAGE"], "--console", log]
    command += ["--cpus", "1", "--timeout", "900", "--", "sh", "-c", SCRIPT, "sh", without_ddb]
    assert subprocess.run(command).returncode != 0

    console = log.read_text(errors="replace")
    before, _, trace = console.partition("panic: double fault")
    # The stack that ran out was a borrowed one, below the kernel map.
    assert int(re.search(r"rsp (0x\w+)", before)[1], 16) < 0xFFFFFE0000000000
    assert trace.count("overflow.movable+") >= 5
    assert without_ddb == "0" or "db_trace_self" not in trace
