# SPDX-License-Identifier: BSD-2-Clause
"""Reads small files from a UFS1 file system, to see what an image holds."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path

SUPERBLOCK = 8192
MAGIC = 0x011954
ROOT_INODE = 2
INODE_SIZE = 128


@dataclass
class Inode:
    number: int
    mode: int
    uid: int
    gid: int
    data: bytes


class Ufs:
    def __init__(self, image: Path, offset: int) -> None:
        self.image = image
        self.offset = offset
        assert self.field(1372) == MAGIC

    def read(self, position: int, size: int) -> bytes:
        with self.image.open("rb") as file:
            return os.pread(file.fileno(), size, self.offset + position)

    def field(self, offset: int) -> int:
        return int.from_bytes(self.read(SUPERBLOCK + offset, 4), "little")

    def inode(self, number: int) -> Inode:
        inodes_at, fragment_size, per_group, group_size = map(self.field, (16, 52, 184, 188))
        group, index = divmod(number, per_group)
        table = (group * group_size + inodes_at) * fragment_size
        raw = self.read(table + index * INODE_SIZE, INODE_SIZE)
        mode, size, block, sectors, uid, gid = struct.unpack_from("<H6xQ24xI60xI4xII", raw)
        # A short symbolic link is kept in place of the block numbers.
        data = self.read(block * fragment_size, size) if sectors else raw[40 : 40 + size]
        return Inode(number, mode, uid, gid, data)

    def names(self, directory: Inode) -> dict[str, int]:
        names, position = {}, 0
        while position < len(directory.data):
            number, length, name_length = struct.unpack_from("<IHxB", directory.data, position)
            names[os.fsdecode(directory.data[position + 8 :][:name_length])] = number
            position += length
        return names

    def get(self, path: str) -> Inode | None:
        inode = self.inode(ROOT_INODE)
        for name in Path(path).parts:
            number = self.names(inode).get(name)
            if number is None:
                return None
            inode = self.inode(number)
        return inode

    def __getitem__(self, path: str) -> Inode:
        inode = self.get(path)
        assert inode is not None, f"the image has no {path}"
        return inode
