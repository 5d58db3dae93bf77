# SPDX-License-Identifier: BSD-2-Clause
"""Merge installed trees into the list of files of one root file system.

An install with -DNO_ROOT cannot set owners or set-user-ID bits, so it records
them in METALOG, in mtree(5) format. They reach makefs(8) in the same format.
The merge happens in memory, so that a symbolic link in one tree can never
lead another tree's files out of the staging directory.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from .host import Error

ROOT = PurePosixPath()
METALOG = PurePosixPath("METALOG")
# Debug files are several times the size of the rest, and are read on the host.
LEFT_OUT = {METALOG, PurePosixPath("usr/lib/debug")}
TYPES = {stat.S_IFDIR: "dir", stat.S_IFREG: "file", stat.S_IFLNK: "link"}
# vis(3) in the C style, which install(1) uses, beside mtree's own octal.
ESCAPES = {b"s": b" ", b"t": b"\t", b"n": b"\n"}


@dataclass
class Entry:
    source: Path
    type: str
    mode: int
    user: str = "0"
    group: str = "0"


def decode_name(word: bytes) -> PurePosixPath:
    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 8)]) if len(code) == 3 else ESCAPES.get(code, code)

    name = re.sub(rb"\\([0-3][0-7]{2}|.)", unescape, word)
    return PurePosixPath(os.fsdecode(name))


def encode_name(name: PurePosixPath) -> str:
    def escape(match: re.Match[bytes]) -> bytes:
        return b"\\%03o" % ord(match[0])

    path = b"." if name == ROOT else b"./" + os.fsencode(name)
    return re.sub(rb"[^\w./+-]", escape, path).decode()


def read_metalog(path: Path) -> dict[PurePosixPath, dict[str, str]]:
    """Return each name's keywords. A reinstall appends, so the last one wins."""
    records: dict[PurePosixPath, dict[str, str]] = {}
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip() or line.startswith(b"#"):
            continue
        name, *words = line.split()
        keywords = dict(os.fsdecode(word).partition("=")[::2] for word in words)
        if "type" not in keywords or not re.fullmatch("[0-7]{1,5}", keywords.get("mode", "0")):
            raise Error(f"{path}:{number}: not an entry that install(1) writes")
        records.setdefault(decode_name(name), {}).update(keywords)
    return records


def walk(source: Path, name: PurePosixPath) -> Iterator[tuple[PurePosixPath, Entry]]:
    """Yield everything below a directory, parents first."""
    for child in sorted(source.iterdir()):
        if name / child.name in LEFT_OUT:
            continue
        mode = child.lstat().st_mode
        if stat.S_IFMT(mode) not in TYPES:
            raise Error(f"{child}: not a file, directory or symbolic link")
        entry = Entry(child, TYPES[stat.S_IFMT(mode)], stat.S_IMODE(mode))
        yield name / child.name, entry
        if entry.type == "dir":
            yield from walk(child, name / child.name)


class Tree:
    """Files by their name in the guest. A later file replaces an earlier one."""

    def __init__(self) -> None:
        self.entries = {ROOT: Entry(Path(), "dir", 0o755)}

    def add(self, directory: Path, at: PurePosixPath = ROOT) -> None:
        metalog = directory / METALOG
        records = read_metalog(metalog) if metalog.exists() else {}
        self.entries.setdefault(at, Entry(directory, "dir", 0o755))
        for name, entry in walk(directory, at):
            old = self.entries.get(name)
            if old and (old.type == "dir") != (entry.type == "dir"):
                raise Error(
                    f"{entry.source}: a {entry.type} cannot replace the {old.type} {old.source}"
                )
            # A directory that merely leads to a new file stays as it was.
            if old and old.type == "dir":
                entry = old
            record = records.get(name, {})
            entry.mode = int(record["mode"], 8) if "mode" in record else entry.mode
            entry.user = record.get("uname", record.get("uid", entry.user))
            entry.group = record.get("gname", record.get("gid", entry.group))
            self.entries[name] = entry

    def remove(self, directory: PurePosixPath) -> None:
        for name in [name for name in self.entries if name.is_relative_to(directory)]:
            del self.entries[name]

    def source(self, name: str) -> Path:
        return self.entries[PurePosixPath(name)].source

    def stage(self, directory: Path) -> None:
        """Copy the files into a new directory, keeping hard links."""
        copies: dict[tuple[int, int], Path] = {}
        for name, entry in self.entries.items():
            copy = directory / name
            if entry.type == "dir":
                copy.mkdir()
                continue
            status = entry.source.lstat()
            first = copies.setdefault((status.st_dev, status.st_ino), copy)
            if first == copy:
                shutil.copyfile(entry.source, copy, follow_symlinks=False)
                # kldxref's hints count only while no older than the modules.
                times = (status.st_atime, status.st_mtime)
                os.utime(copy, times, follow_symlinks=False)
            else:
                os.link(first, copy, follow_symlinks=False)

    def specification(self) -> str:
        """Return owners and modes, numbered by the guest's own databases."""
        users = read_ids(self.source("etc/master.passwd"))
        groups = read_ids(self.source("etc/group"))
        return "".join(
            f"{encode_name(name)} type={entry.type} mode={entry.mode:04o} "
            f"uid={find_id(users, entry.user, entry)} "
            f"gid={find_id(groups, entry.group, entry)}\n"
            for name, entry in self.entries.items()
        )


def read_ids(database: Path) -> dict[str, str]:
    text = os.fsdecode(database.read_bytes())
    return dict(re.findall(r"^([^#:\n]+):[^:\n]*:(\d+):", text, re.MULTILINE))


def find_id(ids: dict[str, str], owner: str, entry: Entry) -> str:
    if owner.isdecimal():
        return owner
    if owner not in ids:
        raise Error(f"{entry.source}: the world has no user or group '{owner}'")
    return ids[owner]
