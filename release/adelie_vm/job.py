# SPDX-License-Identifier: BSD-2-Clause
"""What one run hands to the guest, and the status that it hands back.

All three are files on the EFI system partition, the one file system that the
host, the boot loader and the kernel can all read. The guest's side is
guest/boot/loader.conf and guest/usr/libexec/adelie-job.
"""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .disk import ESP_OFFSET
from .host import Error, call

# Opens each output stream, because the firmware prints on every serial port.
START_MARK = b"adelie-job: start\n"


def loader_line(setting: str) -> str:
    """Turn TUNABLE=VALUE into a line of loader.conf(5) that means just that."""
    name, equals, value = setting.partition("=")
    # The loader takes 'exec' for a command to run.
    if not equals or name == "exec" or not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise Error(f"--set {setting!r}: expected TUNABLE=VALUE")
    if '"' in value or not value.isprintable():
        raise Error(f"--set {name}: loader.conf cannot hold a double quote or a control character")
    escaped = re.sub(r"[\\$]", r"\\\g<0>", value)
    return f'{name}="{escaped}"\n'


@dataclass(frozen=True)
class Job:
    command: Sequence[str]
    settings: Sequence[str]
    # Two serial lines lose the order of the streams, which matters when both
    # lead to one place.
    merge_streams: bool

    def files(self) -> dict[str, str]:
        return {
            "tunables": "".join(map(loader_line, self.settings)),
            "command": f"merge_streams={self.merge_streams:d}\nset -- {shlex.join(self.command)}\n",
            "status": "",
        }


def esp_of(disk: Path) -> str:
    return f"{disk}@@{ESP_OFFSET}"


def submit(job: Job, disk: Path) -> None:
    for name, text in job.files().items():
        call("mcopy", "-o", "-i", esp_of(disk), "-", f"::{name}", stdin=os.fsencode(text))


def status(disk: Path) -> int | None:
    """Return the command's exit status, if it ran to its end."""
    text = call("mtype", "-i", esp_of(disk), "::status").strip()
    return int(text) if text.isdecimal() else None
