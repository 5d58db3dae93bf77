# SPDX-License-Identifier: BSD-2-Clause
"""kruiserd's reader under the sanitizers: the scenarios, and the seeded fuzzer."""

import re
import subprocess

import pytest
from kruiserd_support import DAEMON, HERE, compile_program

pytestmark = pytest.mark.xdist_group("kruiserd-reader")

SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
READER = [DAEMON / f"{name}.c" for name in ("cruise", "findings", "log", "search", "watch")]
SCENARIOS = re.findall(r"^\tSCENARIO\((\w+)\)", (HERE / "watch_test.c").read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def player(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("watch"), "watch_test.c", *READER, *SANITIZE)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(player, scenario):
    subprocess.run([player, scenario], check=True, timeout=120)


def test_fuzz(tmp_path):
    fuzzer = compile_program(tmp_path, "fuzz.c", "-DSEEDED", *SANITIZE)
    subprocess.run([fuzzer], check=True, timeout=300)
