# SPDX-License-Identifier: BSD-2-Clause
"""Helpers for driving adelie-vm as a user does."""

import json
import subprocess
import sys
from pathlib import Path

RELEASE = Path(__file__).resolve().parents[2] / "release"
PROGRAM = RELEASE / "adelie-vm"
FAILED = 125

Result = subprocess.CompletedProcess[bytes]


def adelie_vm(*arguments: str | Path, program: Path = PROGRAM) -> Result:
    command = [sys.executable, str(program), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=120, check=False)


def assert_refused(result: Result, message: str) -> None:
    assert (result.returncode, result.stdout) == (FAILED, b"")
    (line,) = result.stderr.decode().splitlines()
    assert line.startswith("adelie-vm: ")
    assert message in line


def write_tree(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


class Host:
    """A directory shared with mock_host.py."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.image = directory / "disk.img"
        self.firmware = directory / "firmware.fd"
        self.scratch = directory / "scratch"

    def arguments(self, backend: str = "qemu") -> list[str | Path]:
        return ["run", "--image", self.image, "--firmware", self.firmware, "--backend", backend]

    def run(self, *arguments: str | Path, backend: str = "qemu") -> Result:
        result = adelie_vm(*self.arguments(backend), *arguments)
        assert not list(self.scratch.iterdir()), "the throw-away disk was left behind"
        return result

    def calls(self) -> list[list[str]]:
        log = self.directory / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
