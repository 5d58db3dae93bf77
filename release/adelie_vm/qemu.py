# SPDX-License-Identifier: BSD-2-Clause
"""The QEMU back end: software emulation, which needs no privilege."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .host import Error, find_program
from .machine import (
    ECHO_ADDRESS,
    ECHO_PORT,
    NETWORK_BITS,
    SECOND_ECHO_ADDRESS,
    SECOND_NETWORK,
    VIRTIO_ECHO_ADDRESS,
    VIRTIO_NETWORK,
    Hardware,
    Ports,
    empty_disk,
)

FIRMWARE = Path("/usr/share/ovmf/OVMF.fd")
# Two cards, wired to each other.
PAIRS = {
    "em-pair": ("e1000", "e1000"),
    "em-pair-msix": ("e1000e", "e1000e"),
    "vtnet-pair": ("virtio-net-pci", "virtio-net-pci,disable-modern=on,mrg_rxbuf=off"),
    "re-pair": ("rtl8139", "rtl8139"),
}
SOUND_CARDS = {"ac97": "AC97", "es1370": "ES1370"}


def drive(name: str, path: Path) -> tuple[str, str]:
    file = str(path).replace(",", ",,")
    return "-drive", f"if=none,id={name},format=raw,cache=unsafe,file={file}"


def network(settings: str, echo_address: str) -> tuple[str, str]:
    # QEMU starts one cat(1) for each connection, and drops all other traffic.
    echo = f"guestfwd=tcp:{echo_address}:{ECHO_PORT}-cmd:cat"
    return "-netdev", f"user,{settings},restrict=on,ipv6=off,{echo}"


def device(name: str, disk: Path) -> list[tuple[str, str]]:
    if name == "em":
        return [
            network(f"id=em,net={SECOND_NETWORK}/{NETWORK_BITS}", SECOND_ECHO_ADDRESS),
            ("-device", "e1000,netdev=em,romfile="),
        ]
    if name in PAIRS:
        return [
            option
            for end, model in zip((f"{name}-near", f"{name}-far"), PAIRS[name], strict=True)
            for option in (
                ("-netdev", f"hubport,id={end},hubid={list(PAIRS).index(name)}"),
                ("-device", f"{model},netdev={end},romfile="),
            )
        ]
    if name in SOUND_CARDS:
        # It plays and records in time, and touches none of the host's audio.
        return [
            ("-audiodev", f"none,id={name}"),
            ("-device", f"{SOUND_CARDS[name]},audiodev={name}"),
        ]
    if name == "vtnet":
        return [
            network(f"id=vtnet,net={VIRTIO_NETWORK}/{NETWORK_BITS}", VIRTIO_ECHO_ADDRESS),
            ("-device", "virtio-net-pci,netdev=vtnet,romfile="),
        ]
    path, serial = empty_disk(disk, name)
    medium = f"drive={name},serial={serial}"
    models = [f"nvme,{medium}"] if name == "nvme" else ["qemu-xhci", f"usb-storage,{medium}"]
    return [drive(name, path), *(("-device", model) for model in models)]


def memory_file(disk: Path) -> Path:
    return disk.with_name("memory")


def monitor_name(disk: Path) -> str:
    """The guest, as kruiserd(8) takes it."""
    return f"guest={memory_file(disk)}"


def shared_memory(path: Path, mebibytes: int) -> list[tuple[str, str]]:
    with path.open("wb") as file:
        file.truncate(mebibytes << 20)
    where = str(path).replace(",", ",,")
    return [
        ("-object", f"memory-backend-file,id=ram,size={mebibytes}M,share=on,mem-path={where}"),
        ("-machine", "memory-backend=ram"),
    ]


@contextmanager
def prepare(hardware: Hardware, disk: Path, ports: Ports) -> Iterator[list[str]]:
    """Yield the command that runs the machine until it resets or powers off."""
    options = [
        ("-machine", "q35,sata=off,smbus=off,i8042=off"),
        # A larger cache fills with a moving module's code, which takes minutes to discard.
        ("-accel", "tcg,tb-size=64"),
        # SMEP, SMAP, RDRAND and 4-level paging, as on most hardware. With ERMS
        # FreeBSD copies by 'rep movsb', which is emulated a byte at a time.
        ("-cpu", ",".join(["max,la57=off,erms=off", *hardware.cpu_features])),
        ("-smp", str(hardware.cpus)),
        ("-m", str(hardware.memory_mib)),
        ("-bios", str(hardware.find_firmware(FIRMWARE, "ovmf"))),
        ("-display", "none"),
        drive("disk", disk),
        ("-device", "virtio-blk-pci,drive=disk,bootindex=0"),
        network("id=net", ECHO_ADDRESS),
        ("-device", "e1000,netdev=net,romfile="),
    ]
    for name in sorted(hardware.devices):
        options += device(name, disk)
    # COM3 would share the console's interrupt, which ISA does not allow.
    for index, (port, irq) in enumerate([(ports.console, 4), (ports.stdout, 3), (ports.stderr, 5)]):
        options += [
            ("-chardev", f"serial,id=uart{index},path={port}"),
            ("-device", f"isa-serial,chardev=uart{index},index={index},irq={irq}"),
        ]
    if hardware.monitored:
        options += shared_memory(memory_file(disk), hardware.memory_mib)
    if hardware.debug_socket:
        path = str(hardware.debug_socket).replace(",", ",,")
        options += [
            ("-chardev", f"socket,id=gdb,path={path},server=on,wait=off"),
            ("-gdb", "chardev:gdb"),
        ]
    if hardware.count_instructions and "nvme" in hardware.devices:
        # Or it would answer within a thousand instructions, or not, as the host's load decides.
        options.append(("-set", "drive.nvme.throttling.iops-total=500"))
    if hardware.count_instructions:
        # The CPUs then take turns, and FreeBSD gives up waiting for the second.
        if hardware.cpus > 1:
            raise Error("--count-instructions works only with --cpus 1")
        options.append(("-icount", "shift=0,sleep=off"))
    program = find_program("qemu-system-x86_64")
    yield [program, "-nodefaults", "-no-reboot", *(w for o in options for w in o)]
