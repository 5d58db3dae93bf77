# SPDX-License-Identifier: BSD-2-Clause
"""The bhyve back end, for FreeBSD hosts. It needs root.

bhyve's slirp network accepts no connection from the guest, so the card is
wired to a tap(4) interface instead. The interface is moved into a jail with
a network stack of its own, where only inetd's echo service listens: none of
the host's addresses or services can be reached from there.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .host import Error, call, find_program
from .machine import ECHO_ADDRESS, NETWORK_BITS, VIRTIO_ECHO_ADDRESS, Hardware, Ports, empty_disk

FIRMWARE = Path("/usr/local/share/uefi-firmware/BHYVE_UEFI.fd")
MACHINES = Path("/dev/vmm")


def monitor_name(_disk: Path) -> str:
    """The machine's name, which is also how kruiserd(8) takes it."""
    return f"adelie{os.getpid()}"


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
