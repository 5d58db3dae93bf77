# SPDX-License-Identifier: BSD-2-Clause
"""usage: forge.py INPUT OUTPUT EDIT [ARGUMENT]...

Copies a binary that is linked for a fixed address, with one edit to its return policy.
The edits are the methods of Binary. A label is named by a function whose check has it.
"""

import re
import struct
import subprocess
import sys
from pathlib import Path

WORD = 2**64
SPECIAL = {"<called>": 0x7F5C1A3E9D0B6421, "<calls>": 0x59D2E8B7403C1FA9}
CHECK = re.compile(
    rb"\x4c\x8b\x1c\x24\x49\xba(.{8})\x4d\x03\x53\x02\x75\x01\xc3\x49\xba(.{8})\xe8(.{4})\xc3",
    re.DOTALL,
)


class Binary:
    def __init__(self, path: str) -> None:
        self.data = bytearray(Path(path).read_bytes())
        lines = subprocess.check_output(["llvm-nm", "--defined-only", path], text=True)
        self.symbols = {s[2]: int(s[0], 16) for s in map(str.split, lines.splitlines())}
        self.record = self.at("cfi_returns")
        self.table = self.offset(self.word(self.record))
        self.size = self.word(self.table - 8) + 16

    def offset(self, address: int) -> int:
        for n in range(self.data[56]):
            kind, _, offset, start, _, size = struct.unpack_from("<IIQQQQ", self.data, 64 + 56 * n)
            if kind == 1 and start <= address < start + size:
                return int(address - start + offset)
        sys.exit(f"{address:#x} is not in the file")

    def at(self, symbol: str) -> int:
        return self.offset(self.symbols[symbol])

    def word(self, offset: int) -> int:
        return int.from_bytes(self.data[offset : offset + 8], "little")

    def put(self, offset: int, value: int, size: int = 8) -> None:
        self.data[offset : offset + size] = (value % WORD).to_bytes(8, "little")[:size]

    def check(self, function: str) -> re.Match[bytes]:
        return CHECK.search(bytes(self.data), self.at(function)) or sys.exit("no check")

    def label(self, name: str) -> int:
        return SPECIAL.get(name) or -self.word(self.check(name).start(2)) % WORD

    def remove_check(self, function: str) -> None:
        start, end = self.check(function).span()
        self.data[start : end - 1] = b"\x90" * (end - 1 - start)

    def own(self, function: str, label: str) -> None:
        check, value = self.check(function), -self.label(label)
        self.put(check.start(1), value)
        self.put(check.start(2), value)

    def likeliest(self, function: str, label: str) -> None:
        self.put(self.check(function).start(1), -self.label(label))

    def search(self, function: str, callee: str) -> None:
        check = self.check(function)
        self.put(check.start(3), self.at(callee) - check.end(3), 4)

    def jump_past(self, function: str, checked: str) -> None:
        self.data[self.at(function)] = 0xE9
        self.put(self.at(function) + 1, self.check(checked).end(3) - self.at(function) - 5, 4)

    def marker(self, caller: str, callee: str, label: str) -> None:
        old = b"\x49\xbb" + self.label(callee).to_bytes(8, "little")
        self.put(self.data.index(old, self.at(caller)) + 2, self.label(label))

    def constant(self, old: str, label: str) -> None:
        self.put(self.data.index(int(old, 16).to_bytes(8, "little")), self.label(label))

    def pair(self, function: str, label: str) -> None:
        check, site = -self.label(function) % WORD, self.label(label)
        slot = (check + site) & (self.size - 16)
        while self.word(self.table + slot):
            slot = (slot + 16) % self.size
        self.put(self.table + slot, check)
        self.put(self.table + slot + 8, site)

    def lead(self, label: str, function: str) -> None:
        first = self.offset(self.word(self.record + 8))
        self.put(first, self.label(label))
        self.put(first + 8, self.label(function))

    def widen(self) -> None:
        self.put(self.table - 8, 2 * self.size - 16)

    def fill(self) -> None:
        for slot in range(self.table, self.table + self.size, 16):
            self.put(slot, self.word(slot) or 1)

    def move_table(self, array: str) -> None:
        start = self.at(array)
        self.data[start : start + 16 + self.size] = self.data[self.table - 16 :][: 16 + self.size]
        self.put(self.record, self.symbols[array] + 16)

    def clear_map(self) -> None:
        start, size = self.offset(self.word(self.record + 24)), self.word(self.record + 32) // 8
        self.data[start : start + size] = bytes(size)

    def disown(self) -> None:
        self.put(self.at("cfi_image") + 128, 0)


def main() -> None:
    source, output, edit, *arguments = sys.argv[1:]
    binary = Binary(source)
    getattr(binary, edit)(*arguments)
    Path(output).write_bytes(binary.data)


if __name__ == "__main__":
    main()
