# SPDX-License-Identifier: BSD-2-Clause
"""The virtual machine that both back ends provide.

It has UEFI firmware, one virtio disk, an e1000 card, and three serial ports:
uart0 is the console, uart1 and uart2 the command's output and error streams.
"""

from dataclasses import dataclass
from pathlib import Path

from .host import Error

# guest/etc/rc.conf gives em0 an address on this network.
ECHO_ADDRESS = "10.0.2.100"
ECHO_PORT = 7
NETWORK_BITS = 24


@dataclass(frozen=True)
class Hardware:
    cpus: int
    memory_mib: int
    count_instructions: bool
    firmware: Path | None

    def find_firmware(self, default: Path, package: str) -> Path:
        firmware = self.firmware or default
        if not firmware.is_file():
            raise Error(f"{firmware}: no such firmware; install {package} or use --firmware")
        return firmware.absolute()


@dataclass(frozen=True)
class Ports:
    """The terminal devices that the serial ports are wired to."""

    console: str
    stdout: str
    stderr: str
