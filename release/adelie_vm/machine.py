# SPDX-License-Identifier: BSD-2-Clause
"""The virtual machine that both back ends provide.

It has UEFI firmware, one virtio disk, an e1000 card, and three serial ports:
uart0 is the console, uart1 and uart2 the command's output and error streams.
DEVICES may be added: empty disks, sound cards, and more cards on networks of their own.
"""

from dataclasses import dataclass
from pathlib import Path

from .host import Error

# guest/etc/rc.conf gives em0 an address on this network.
ECHO_ADDRESS = "10.0.2.100"
ECHO_PORT = 7
NETWORK_BITS = 24
# And vtnet0 on this one.
VIRTIO_NETWORK = "10.0.3.0"
VIRTIO_ECHO_ADDRESS = "10.0.3.100"
# And em1 on this.
SECOND_NETWORK = "10.0.4.0"
SECOND_ECHO_ADDRESS = "10.0.4.100"

DEVICES = (
    *("nvme", "usb"),
    *("em", "em-pair", "em-pair-msix", "re-pair", "vtnet", "vtnet-pair"),
    *("ac97", "es1370"),
)
EMPTY_DISK_BYTES = 256 << 20


@dataclass(frozen=True)
class Hardware:
    cpus: int
    memory_mib: int
    count_instructions: bool
    firmware: Path | None
    devices: frozenset[str] = frozenset()
    cpu_features: tuple[str, ...] = ()
    debug_socket: Path | None = None
    monitored: bool = False

    def find_firmware(self, default: Path, package: str) -> Path:
        firmware = self.firmware or default
        if not firmware.is_file():
            raise Error(f"{firmware}: no such firmware; install {package} or use --firmware")
        return firmware.absolute()


def empty_disk(beside: Path, device: str) -> tuple[Path, str]:
    """Make a device's disk; return it, and the serial number that tests know it by."""
    path = beside.with_name(device)
    with path.open("wb") as file:
        file.truncate(EMPTY_DISK_BYTES)
    return path, f"ADELIE-{device.upper()}"


@dataclass(frozen=True)
class Ports:
    """The terminal devices that the serial ports are wired to."""

    console: str
    stdout: str
    stderr: str
