# SPDX-License-Identifier: BSD-2-Clause
"""The disk's layout: a GPT, an EFI system partition and a UFS root.

FreeBSD's mkimg(1) is not packaged elsewhere, so the table is written here,
after chapter 5 of the UEFI specification.
"""

import os
import struct
import uuid
import zlib
from pathlib import Path
from typing import BinaryIO

from .host import Error

SECTOR = 512
MIB = 1 << 20
ESP_OFFSET = MIB
ESP_SIZE = 16 * MIB
ROOT_OFFSET = ESP_OFFSET + ESP_SIZE

ESP_TYPE = uuid.UUID("c12a7328-f81f-11d2-ba4b-00a0c93ec93b")
UFS_TYPE = uuid.UUID("516e7cb6-6ecf-11d6-8ff8-00022d09712b")
# guest/etc/fstab finds the partitions by these labels.
ESP_LABEL = "adelie-esp"
ROOT_LABEL = "adelie-root"

HEADER = struct.Struct("<8sIII4xQQQQ16sQIII")
PARTITION = struct.Struct("<16s16sQQ8x72s")
PARTITIONS = 128
TABLE_SECTORS = PARTITIONS * PARTITION.size // SECTOR


def copy_sparsely(source: Path, disk: BinaryIO, offset: int) -> None:
    """Copy into a new file, leaving holes for the free space."""
    zeros = bytes(MIB // 16)
    disk.seek(offset)
    with source.open("rb") as file:
        while block := file.read(len(zeros)):
            if block == zeros:
                disk.seek(len(block), os.SEEK_CUR)
            else:
                disk.write(block)
    disk.truncate()


def partition(kind: uuid.UUID, label: str, offset: int, size: int) -> bytes:
    return PARTITION.pack(
        kind.bytes_le,
        uuid.uuid4().bytes_le,
        offset // SECTOR,
        (offset + size) // SECTOR - 1,
        label.encode("utf-16-le"),
    )


def write_gpt(disk: BinaryIO, sectors: int, partitions: bytes) -> None:
    last = sectors - 1
    table = partitions.ljust(TABLE_SECTORS * SECTOR, b"\0")
    identity = uuid.uuid4().bytes_le

    disk.seek(446)
    protective = (b"\0\2\0", 0xEE, b"\xff\xff\xff", 1, min(last, 0xFFFFFFFF))
    disk.write(struct.pack("<x3sB3sII48x", *protective) + b"\x55\xaa")

    for here, other, table_at in ((1, last, 2), (last, 1, last - TABLE_SECTORS)):
        start = (b"EFI PART", 0x10000, HEADER.size)
        usable = (2 + TABLE_SECTORS, last - TABLE_SECTORS - 1)
        entries = (table_at, PARTITIONS, PARTITION.size, zlib.crc32(table))
        rest = (here, other, *usable, identity, *entries)
        checksum = zlib.crc32(HEADER.pack(*start, 0, *rest))
        disk.seek(here * SECTOR)
        disk.write(HEADER.pack(*start, checksum, *rest).ljust(SECTOR, b"\0"))
        disk.seek(table_at * SECTOR)
        disk.write(table)


def assemble(esp: Path, root: Path, image: Path) -> None:
    root_size = -(-root.stat().st_size // MIB) * MIB
    with image.open("wb") as disk:
        copy_sparsely(esp, disk, ESP_OFFSET)
        copy_sparsely(root, disk, ROOT_OFFSET)
        write_gpt(
            disk,
            (ROOT_OFFSET + root_size + MIB) // SECTOR,
            partition(ESP_TYPE, ESP_LABEL, ESP_OFFSET, ESP_SIZE)
            + partition(UFS_TYPE, ROOT_LABEL, ROOT_OFFSET, root_size),
        )


def duplicate(image: Path, copy: Path) -> None:
    """Copy an image, having checked that assemble() made it and it is whole."""
    with image.open("rb") as disk:
        header = disk.read(2 * SECTOR)[SECTOR:]
        if ESP_LABEL.encode("utf-16-le") not in disk.read(PARTITION.size):
            raise Error(f"{image}: not a disk image from 'adelie-vm image'")
    last_sector = HEADER.unpack_from(header)[5]
    if image.stat().st_size < (last_sector + 1) * SECTOR:
        raise Error(f"{image}: truncated; build it again")
    with copy.open("wb") as disk:
        copy_sparsely(image, disk, 0)
