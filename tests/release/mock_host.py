# SPDX-License-Identifier: BSD-2-Clause
"""Stands in for QEMU, bhyve, kruiserd and FreeBSD's network tools, by its name.

Every call is logged. As a hypervisor it plays the guest's part: it takes the
job from the disk and has the host's sh(1) run it. With MOCK_CONSOLE set it
prints that instead, and then exits, or hangs if MOCK_HANG is set too.
MOCK_FAIL names a program that is to fail. As kruiserd it reports MOCK_EVENTS.
"""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

NAME = Path(sys.argv[0]).name
SHARED = Path(os.environ["MOCK_HOST"])
# Where each finds its disk, console, output port and error port.
HYPERVISORS = {
    "qemu-system-x86_64": ("id=disk,.*file=", "uart0,path=", "uart1,path=", "uart2,path="),
    "bhyve": ("virtio-blk,", "com1,", "com2,", "uart,"),
}


def argument_after(prefix: str) -> str:
    (value,) = re.findall(f"{prefix}(/.*)", "\n".join(sys.argv[1:]))
    return str(value).replace(",,", ",")


def guest(disk: str, *ports: str) -> None:
    console, stdout, stderr = (os.open(port, os.O_WRONLY | os.O_NOCTTY) for port in ports)
    (SHARED / "pid").write_text(str(os.getpid()))
    for port in (console, stdout, stderr):
        os.write(port, b"\x1b[2Jfirmware\r\n")
    if "MOCK_CONSOLE" in os.environ:
        os.write(console, os.environb[b"MOCK_CONSOLE"])
        if "MOCK_HANG" in os.environ:
            signal.pause()
        return

    esp = ["-i", f"{disk}@@1M"]
    subprocess.run(["mcopy", "-o", *esp, "::tunables", "::command", SHARED], check=True)
    for port in (stdout, stderr):
        os.write(port, b"adelie-job: start\n")
    script = ["sh", "-c", '. ./command; (exec "$@")']
    status = subprocess.call(script, cwd=SHARED, stdout=stdout, stderr=stderr)
    subprocess.run(["mcopy", "-o", *esp, "-", "::status"], input=b"%d\n" % status, check=True)


with (SHARED / "calls").open("a") as log:
    print(json.dumps([NAME, *sys.argv[1:]]), file=log)
if os.environ.get("MOCK_FAIL") == NAME:
    sys.exit(f"{NAME}: Operation not permitted")
if NAME in HYPERVISORS:
    guest(*map(argument_after, HYPERVISORS[NAME]))
    # bhyve reports a power-off with status 1.
    sys.exit(1 if NAME == "bhyve" else 0)
if NAME == "kruiserd":
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    events = [{"event": e, "alarm": e == "overflow"} for e in os.environ["MOCK_EVENTS"].split()]
    Path(sys.argv[-2]).write_text("".join(json.dumps(event) + "\n" for event in events))
    signal.sigwait([signal.SIGTERM])
if sys.argv[1:] == ["tap", "create"]:
    print(f"tap{6 + (SHARED / 'calls').read_text().count('create')}")
