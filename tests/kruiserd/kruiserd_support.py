# SPDX-License-Identifier: BSD-2-Clause
"""Builds the C programs of this directory."""

import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[1]
DAEMON = TOP / "usr.sbin/kruiserd"


def compile_program(directory, source, *arguments):
    program = directory / Path(source).stem
    flags = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", f"-I{TOP}/sys", f"-I{DAEMON}"]
    subprocess.run(["clang", *flags, HERE / source, *arguments, "-o", program], check=True)
    return program
