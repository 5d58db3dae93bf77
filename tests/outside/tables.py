# SPDX-License-Identifier: BSD-2-Clause
"""An address space, read from a stopped guest's physical memory as the processor would."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from debugger import PAGE, Cpu, Debugger

VALID, WRITE, USER, LARGE, GLOBAL, NO_EXECUTE = 1, 2, 4, 1 << 7, 1 << 8, 1 << 63
FRAME = (1 << 52) - PAGE
CR4_LA57 = 1 << 12

# FreeBSD's kernel map lies above. Below are the direct map, and all that is placed at random.
KERNEL_MAP = 0xFFFFFE0000000000


@dataclass(frozen=True)
class Page:
    address: int
    size: int
    physical: int
    writable: bool
    executable: bool
    is_global: bool


def is_gdt_operand(word: int, page: Page) -> bool:
    """An lgdt operand is a 16-bit limit and then an address, here in the same page."""
    return (word >> 16) & -PAGE == page.address % (1 << 48)


class Tables:
    """The pages that only the kernel may use, in either half."""

    def __init__(self, debugger: Debugger, cpu: Cpu) -> None:
        self.debugger = debugger
        self.top = cpu["CR3"] & FRAME
        self.bits = 57 if cpu["CR4"] & CR4_LA57 else 48
        self.pages = {p.address: p for p in self.walk(self.top, self.bits - 9, 0, WRITE | USER)}

    def walk(self, table: int, shift: int, base: int, above: int) -> Iterator[Page]:
        for index, entry in enumerate(struct.unpack("<512Q", self.debugger.page(table))):
            address = base | index << shift
            if address >> (self.bits - 1) == 1:
                address |= (1 << 64) - (1 << self.bits)
            rights = above & entry & (WRITE | USER) | (above | entry) & NO_EXECUTE
            if not entry & VALID:
                continue
            # A table that maps itself counts as one page.
            if 1 << shift > PAGE and not entry & LARGE and entry & FRAME != self.top:
                yield from self.walk(entry & FRAME, shift - 9, address, rights)
            elif not rights & USER:
                writable, executable = bool(rights & WRITE), not rights & NO_EXECUTE
                physical = entry & FRAME & -(1 << shift)
                yield Page(address, 1 << shift, physical, writable, executable, entry & GLOBAL > 0)

    def read(self, addresses: range) -> bytes:
        starts = range(addresses.start & -PAGE, addresses.stop, PAGE)
        data = b"".join(self.debugger.page(self.pages[start].physical) for start in starts)
        return data[addresses.start % PAGE :][: len(addresses)]

    def text(self) -> list[int]:
        return [address for address, page in self.pages.items() if page.executable]

    def gates(self, cpu: Cpu) -> list[int]:
        """Return where each vector leads."""
        gates = struct.iter_unpack("<H4xHI4x", self.read(cpu.tables["IDT"]))
        return [low | middle << 16 | high << 32 for low, middle, high in gates]

    def is_secret(self, word: int) -> bool:
        """Whether it points into the kernel's half, but not its map."""
        return (1 << 64) - (1 << (self.bits - 1)) <= word < KERNEL_MAP

    def stray_pointers(self) -> list[str]:
        return [
            f"{page.address + 8 * index:#x} holds {word:#x}"
            for page in self.pages.values()
            if not page.executable and page.physical != 0
            for index, word in enumerate(struct.unpack("<512Q", self.debugger.page(page.physical)))
            if self.is_secret(word) and not is_gdt_operand(word, page)
        ]
