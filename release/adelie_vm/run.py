# SPDX-License-Identifier: BSD-2-Clause
"""'adelie-vm run': boot a copy of an image, and relay what the guest says."""

import os
import re
import selectors
import subprocess
import sys
import tempfile
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from . import bhyve, disk, job, qemu
from .host import Error
from .machine import Hardware, Ports
from .monitor import Monitor

BACKENDS = {"bhyve": bhyve, "qemu": qemu}
TAIL_BYTES = 1 << 16
TAIL_LINES = 40
POLL_SECONDS = 0.2
# A guest that has fallen silent at one of these waits for a person.
PROMPTS = {
    "\nOK ": "the boot loader's prompt",
    "\nmountroot> ": "the mountroot prompt",
    "RETURN for /bin/sh: ": "the single-user prompt",
    "\ndb> ": "the debugger's prompt",
    "Shell> ": "the firmware's shell",
    "enter the Boot Manager Menu.\n": "the firmware, which found nothing to boot",
}


class GuestFailure(Error):
    """The command did not run to its end; the console may show why."""

    def __init__(self, reason: str, console: "Console") -> None:
        super().__init__(reason)
        self.console_end = console.text().splitlines()[-TAIL_LINES:]


class Timeout(GuestFailure):
    pass


class Console:
    """Logs the console and remembers its end."""

    def __init__(self, log: BinaryIO) -> None:
        self.log = log
        self.tail = b""

    def write(self, data: bytes) -> None:
        self.log.write(data)
        self.log.flush()
        self.tail = (self.tail + data)[-TAIL_BYTES:]

    def text(self) -> str:
        """Return the end, less the codes that would redraw the user's screen."""
        controls = rb"\x1b\[[0-?]*[@-~]|[^\t\n -~]"
        return re.sub(controls, b"", self.tail).decode()

    def check_not_waiting(self) -> None:
        text = self.text()
        for prompt, place in PROMPTS.items():
            if text.endswith(prompt):
                raise self.failure(f"the guest stopped at {place}")

    def failure(self, reason: str) -> GuestFailure:
        panic = re.search(r"\bpanic: (.*)", self.text())
        return GuestFailure(f"the guest panicked: {panic[1]}" if panic else reason, self)


class Output:
    """Relays one of the command's streams, less what came before the command."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.skipped: bytes | None = b""

    def write(self, data: bytes) -> None:
        if self.skipped is not None:
            before, started, data = (self.skipped + data).partition(job.START_MARK)
            self.skipped = None if started else before[-len(job.START_MARK) :]
        self.stream.write(data)
        self.stream.flush()


@contextmanager
def serial_line(lines: selectors.BaseSelector, sink: Console | Output) -> Iterator[str]:
    """Yield a terminal's name: the one kind of port that both back ends take."""
    ours, theirs = os.openpty()
    try:
        tty.setraw(theirs)
        # FreeBSD sizes a terminal's buffer by its speed.
        *flags, _, _, characters = termios.tcgetattr(theirs)
        speeds = [termios.B230400] * 2
        termios.tcsetattr(theirs, termios.TCSANOW, [*flags, *speeds, characters])
        lines.register(ours, selectors.EVENT_READ, sink)
        yield os.ttyname(theirs)
    finally:
        os.close(ours)
        os.close(theirs)


def watch(
    backend: str,
    command: list[str],
    lines: selectors.BaseSelector,
    console: Console,
    timeout: float,
) -> int:
    """Relay the serial lines until the hypervisor exits; return its status."""
    deadline = time.monotonic() + timeout
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) as vm:
        try:
            while time.monotonic() < deadline:
                # Asked first, so that a silence afterwards means all was read.
                status = vm.poll()
                ready = lines.select(POLL_SECONDS)
                if not ready:
                    if status is not None:
                        return status
                    console.check_not_waiting()
                for line, _ in ready:
                    data = os.read(line.fd, TAIL_BYTES)
                    with bhyve.relaying(vm, data) if backend == "bhyve" else nullcontext():
                        line.data.write(data)
            raise Timeout(f"timed out after {timeout:g} s", console)
        finally:
            vm.kill()


def run(
    image: Path,
    work: job.Job,
    backend: str,
    hardware: Hardware,
    timeout: float,
    console_log: Path,
    monitor_log: Path | None,
) -> int:
    """Return the exit status of the job's command."""
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="adelie-vm."))
        copy = Path(scratch, "disk")
        disk.duplicate(image, copy)
        job.submit(work, copy)

        monitor_log = monitor_log or Path(scratch, "events")
        for name, log in (("console", console_log), ("monitor", monitor_log)):
            if log.exists() and log.samefile(image):
                raise Error(f"{log}: the {name} log would overwrite the image")
        monitor = Monitor(monitor_log) if hardware.monitored else None
        console = Console(stack.enter_context(console_log.open("wb")))
        lines = stack.enter_context(selectors.DefaultSelector())
        sinks = (console, Output(sys.stdout.buffer), Output(sys.stderr.buffer))
        ports = Ports(*(stack.enter_context(serial_line(lines, s)) for s in sinks))
        hypervisor = BACKENDS[backend]
        with (
            hypervisor.prepare(hardware, copy, ports) as command,
            monitor.watching(hypervisor.monitor_name(copy)) if monitor else nullcontext(),
        ):
            vm_status = watch(backend, command, lines, console, timeout)

        status = job.status(copy)
        if status is None:
            raise console.failure(
                f"{backend} exited with status {vm_status} before the command finished"
            )
        if monitor:
            monitor.judge(status)
        return status
