#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""live_guests.py IMAGE: one kruiserd watches two QEMU guests that overflow their heaps.

The image needs a kernel with options KRUISER, and the module kruiser_test. The
kernel's own thread is off, so kruiserd finds whatever a release does not. One
guest reboots; the other, which has memory above 4 GiB, is paused and reset.
"""

import json
import os
import re
import select
import subprocess
import sys
import tempfile
import time
import tty
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "release"))

from adelie_vm import disk, job, qemu
from adelie_vm.machine import Hardware, Ports

# Longer than the default, so that a busy host's delays are small beside it.
ROUND_SECONDS = 0.5
PATIENCE_SECONDS = 600
SHELL = job.Job(["sh", "-c", "cat /dev/cuau1 | sh"], ["security.kruiser.share=0"], True)


class Guest:
    def __init__(self, stack, directory, image, mebibytes):
        directory.mkdir()
        self.name = directory.name
        self.log = directory.with_name("events")
        self.seen = 0
        copy = directory / "disk"
        disk.duplicate(image, copy)
        job.submit(SHELL, copy)
        self.memory = qemu.memory_file(copy)
        self.line, theirs = os.openpty()
        tty.setraw(theirs)

        hardware = Hardware(1, mebibytes, False, None, monitored=True)
        ports = Ports(os.devnull, os.ttyname(theirs), os.devnull)
        command = stack.enter_context(qemu.prepare(hardware, copy, ports))
        command.remove("-no-reboot")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
        self.qemu = stack.enter_context(subprocess.Popen([*command, "-monitor", "stdio"], **pipes))
        stack.callback(self.qemu.kill)

    def read_until(self, mark):
        text = b""
        while mark not in text:
            assert select.select([self.line], [], [], PATIENCE_SECONDS)[0], text
            text += os.read(self.line, 4096)
        return text.partition(mark)[0].decode(errors="replace")

    def run(self, command):
        os.write(self.line, f"{command}; echo =$?=end\n".encode())
        output, _, status = self.read_until(b"=end\n").rpartition("=")
        assert status == "0", f"{command}: {output}"
        return output

    def control(self, command):
        self.qemu.stdin.write(f"{command}\n".encode())

    def next_event(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            events = map(json.loads, self.log.read_text().split("\n")[:-1])
            if mine := [event for event in events if event["guest"] == self.name][self.seen :]:
                self.seen += 1
                return mine[0]
            time.sleep(0.05)
        raise AssertionError(f"{self.name}: no event")

    def expect(self, name, ignoring=()):
        while (event := self.next_event())["event"] != name:
            assert event["event"] in ignoring, event
        return event

    def await_boot(self):
        self.expect("watching", ignoring=("absent",))
        self.read_until(job.START_MARK)
        self.run("kldload kruiser_test")

    def overflow(self, request, owner):
        """Return the report, and the rounds from the guest's word that it is done."""
        node = "debug.kruiser_test"
        output = self.run(f"sysctl -n {node}.overflow='{request}' {node}.object")
        done = time.time()
        event = self.expect("overflow", ignoring=("stopped", "resumed"))
        assert int(event["object"], 16) == int(output.split()[-1]), (request, event)
        assert event.get("zone", event.get("malloc_type")) == owner, (request, event)
        length = int(request.split()[2])
        assert event["bytes"].count("41") == min(abs(length), 4), (request, event)
        return event, (event["time"] - done) / ROUND_SECONDS

    def overflow_everything(self):
        sizes = re.findall(r"malloc-(\d+):", self.run("vmstat -z"))
        cases = [(f"malloc {size} 1", f"malloc-{size}") for size in sizes]
        others = ("malloc 131072 1", "malloc 70000 16", "zone 40 1", "zone 200 8", "zone 40 -1")
        cases += [(request, "kruiser_test") for request in others]
        results = [
            self.overflow(f"{request} {fate}", owner)
            for request, owner in cases
            for fate in ("keep", "free")
        ]
        events, rounds = zip(*results, strict=True)
        print(
            f"{self.name}: {len(events)} overflows in {len(sizes)} classes and the rest,",
            f"the slowest reported after {max(rounds):.2f} rounds;",
            f"{sum(event['found_by'] == 'kernel' for event in events)} found at a release,",
            f"{sum(int(event['page'], 16) >= 4 << 30 for event in events)} above 4 GiB;",
            f"{events[-1]['objects']} objects",
            flush=True,
        )
        assert len(sizes) > 10 and max(rounds) <= 2


def main(image):
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kruiserd.")))
        a, b = Guest(stack, scratch / "a", image, 1024), Guest(stack, scratch / "b", image, 4096)
        a.log.touch()
        command = ["kruiserd", "-n", "-j", a.log, "-i", str(int(ROUND_SECONDS * 1000))]
        command += [f"{guest.name}={guest.memory}" for guest in (a, b)]
        daemon = stack.enter_context(subprocess.Popen(command))
        stack.callback(daemon.terminate)

        for guest in (a, b):
            guest.await_boot()
            guest.overflow_everything()

        os.write(a.line, b"reboot -q\n")
        a.expect("halted")
        b.control("stop")
        b.expect("stopped")
        b.control("cont")
        b.expect("resumed")
        b.overflow("malloc 64 1 keep", "malloc-64")
        a.await_boot()
        a.overflow_everything()

        b.control("system_reset")
        b.expect("lost", ignoring=("unconfirmed", "stopped"))
        b.expect("watching", ignoring=("absent",))
        time.sleep(4 * ROUND_SECONDS)

        daemon.terminate()
        assert daemon.wait() == 0
        for guest in (a, b):
            guest.expect("unwatched", ignoring=("stopped", "resumed"))
        print("passed")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
