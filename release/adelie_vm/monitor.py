# SPDX-License-Identifier: BSD-2-Clause
"""'adelie-vm run --monitor': kruiserd(8) watches the guest's heap for the length of the run."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .host import Error, find_program


class Alarm(Error):
    """The command ran to its end, but the monitor found something."""


class Monitor:
    def __init__(self, log: Path) -> None:
        # In the build directory it is beside this program, and once installed in sbin.
        here = Path(sys.argv[0]).absolute().parent
        beside = shutil.which("kruiserd", path=f"{here}:{here.parent / 'sbin'}")
        self.program = beside or find_program("kruiserd")
        if log.exists() and not log.is_file():
            raise Error(f"{log}: the monitor log is read back, so it must be a regular file")
        self.log = log
        self.status = 0

    @contextmanager
    def watching(self, guest: str) -> Iterator[None]:
        self.log.touch(0o600)
        self.log.write_bytes(b"")
        command = [self.program, "-n", "-j", str(self.log.absolute()), guest]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
            try:
                yield
            finally:
                process.terminate()
        self.status = process.returncode

    def judge(self, command_status: int) -> None:
        """Fail unless the guest was watched and nothing was found."""
        with self.log.open() as lines:
            events = [json.loads(line) for line in lines]
        if alarms := sum(event["alarm"] for event in events):
            raise Alarm(f"alarms from kruiserd: {alarms}; the command exited with {command_status}")
        names = [event["event"] for event in events]
        if "watching" not in names:
            raise Error("kruiserd found no kernel to watch; --monitor needs 'options KRUISER'")
        if {"absent", "unusable"} & set(names[names.index("watching") :]):
            raise Error("kruiserd could watch only part of the run")
        if self.status != 0:
            raise Error(f"kruiserd failed with status {self.status}")
