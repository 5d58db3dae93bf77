# SPDX-License-Identifier: BSD-2-Clause
"""The bhyve back end, for FreeBSD hosts. It needs root.

bhyve's slirp network accepts no connection from the guest, so the card is
wired to a tap(4) interface instead. The interface is moved into a jail with
a network stack of its own, where only inetd's echo service listens: none of
the host's addresses or services can be reached from there.

Its serial ports have no flow control: they drop what a terminal has no room
for. So the machine is stopped whenever the relay cannot keep up.
"""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .host import Error, call, find_program
from .machine import ECHO_ADDRESS, NETWORK_BITS, VIRTIO_ECHO_ADDRESS, Hardware, Ports, empty_disk

FIRMWARE = Path("/usr/local/share/uefi-firmware/BHYVE_UEFI.fd")
MACHINES = Path("/dev/vmm")
STALL_SECONDS = 0.02
# A terminal holds 46,080 bytes at run.py's speed, less part of a block.
FULL_BYTES = 45000


def monitor_name(_disk: Path) -> str:
    """The machine's name, which is also how kruiserd(8) takes it."""
    return f"adelie{os.getpid()}"


@contextmanager
def relaying(vm: subprocess.Popen[bytes], data: bytes) -> Iterator[None]:
    """Keep the machine from writing while its output waits for a slow reader."""
    if len(data) >= FULL_BYTES:
        raise Error("the host was too busy to read a serial port, so output was lost; run again")
    signal.signal(signal.SIGALRM, lambda *_: vm.send_signal(signal.SIGSTOP))
    signal.setitimer(signal.ITIMER_REAL, STALL_SECONDS)
    try:
        yield
    finally:
        remaining, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        if not remaining:
            vm.send_signal(signal.SIGCONT)


@contextmanager
def network(name: str, scratch: Path, addresses: list[str]) -> Iterator[list[str]]:
    """Yield, for each address, a tap interface that leads to the echo service there."""
    services = scratch / "inetd.conf"
    services.write_text("echo stream tcp nowait root internal\n")
    with ExitStack() as undo:
        taps = []
        for _ in addresses:
            taps.append(call("ifconfig", "tap", "create").strip())
            undo.callback(call, "ifconfig", taps[-1], "destroy")
        call("jail", "-c", f"name={name}", "path=/", "vnet", "persist")
        undo.callback(call, "jail", "-r", name)
        for tap, address in zip(taps, addresses, strict=True):
            call("ifconfig", tap, "vnet", name)
            # A removed jail gives its interfaces back only some time later.
            undo.callback(call, "ifconfig", tap, "-vnet", name)
            call("ifconfig", "-j", name, tap, "inet", f"{address}/{NETWORK_BITS}")
        call("jexec", name, "inetd", "-R", "0", "-p", scratch / "inetd.pid", services)
        yield taps


@contextmanager
def prepare(hardware: Hardware, disk: Path, ports: Ports) -> Iterator[list[str]]:
    """Yield the command that runs the machine until it resets or powers off."""
    if hardware.count_instructions:
        raise Error("bhyve cannot count instructions; add --backend qemu")
    if hardware.cpu_features or hardware.debug_socket:
        raise Error("--cpu-feature and --debug-socket are for QEMU; add --backend qemu")
    if "usb" in hardware.devices:
        raise Error("bhyve has no USB disk; add --backend qemu")
    for name in sorted(hardware.devices - {"nvme", "vtnet"}):
        raise Error(f"--device {name} is for QEMU; add --backend qemu")
    firmware = hardware.find_firmware(FIRMWARE, "edk2-bhyve")
    for path in (firmware, disk):
        if "," in str(path):
            raise Error(f"{path}: bhyve cannot open a path with a comma in it")
    program = find_program("bhyve")
    name = monitor_name(disk)

    call("kldload", "-n", "vmm")
    addresses = [ECHO_ADDRESS, *([VIRTIO_ECHO_ADDRESS] if "vtnet" in hardware.devices else [])]
    with network(name, disk.parent, addresses) as taps:
        options = [
            ("-c", str(hardware.cpus)),
            ("-m", f"{hardware.memory_mib}M"),
            # FreeBSD 15 leaves this to the firmware, and older firmware does not do it.
            ("-o", "pci.enable_bars=true"),
            ("-s", "0,hostbridge"),
            ("-s", f"2,virtio-blk,{disk}"),
            ("-s", f"3,e1000,{taps[0]}"),
            # COM3 would share the console's interrupt, which ISA does not allow.
            ("-s", f"4,uart,{ports.stderr}"),
            ("-s", "31,lpc"),
            ("-l", f"com1,{ports.console}"),
            ("-l", f"com2,{ports.stdout}"),
            ("-l", f"bootrom,{firmware}"),
        ]
        if "vtnet" in hardware.devices:
            options.append(("-s", f"5,virtio-net,{taps[1]}"))
        if "nvme" in hardware.devices:
            path, serial = empty_disk(disk, "nvme")
            options.append(("-s", f"6,nvme,{path},ser={serial}"))
        try:
            yield [program, "-H", "-P", "-u", *(w for o in options for w in o), name]
        finally:
            # The machine and its memory outlive the bhyve process.
            if (MACHINES / name).exists():
                call("bhyvectl", f"--vm={name}", "--destroy")
