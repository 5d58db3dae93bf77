# SPDX-License-Identifier: BSD-2-Clause
"""The host's programs, and the error that ends adelie-vm with one line."""

import os
import shutil
import subprocess
from pathlib import Path

Argument = str | Path


class Error(Exception):
    """A failure that the user can act on; its text is the whole report."""


def find_program(name: str) -> str:
    # Debian keeps makefs in /usr/sbin, which is on root's PATH only.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
    program = shutil.which(name, path=path)
    if program is None:
        raise Error(f"{name}: not installed; adelie-vm(1) lists the packages")
    return program


def call(name: str, *arguments: Argument, stdin: bytes = b"") -> str:
    """Run a program to its end and return its output."""
    result = subprocess.run(
        [find_program(name), *arguments], input=stdin, capture_output=True, check=False
    )
    if result.returncode != 0:
        complaint = " ".join(os.fsdecode(result.stderr).split())
        raise Error(f"{name} failed: {complaint or f'status {result.returncode}'}")
    return os.fsdecode(result.stdout)
