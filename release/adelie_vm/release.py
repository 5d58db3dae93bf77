# SPDX-License-Identifier: BSD-2-Clause
"""'adelie-vm release': a disk for people to keep, which runs no job and has no open login."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from . import image
from .host import Error
from .tree import Entry, Tree

SYSTEM_FILES = Path(__file__).with_name("system")
SSH_DIRECTORY = PurePosixPath("root/.ssh")
# Options may come first. Every key starts with the length of its type's name.
PUBLIC_KEY = re.compile(rb"(^|\s)(ssh|ecdsa|sk)-\S+\s+AAAA[A-Za-z0-9+/]+=*(\s|$)")


def read_keys(path: Path) -> bytes:
    """Refuse a file that would lock its owner out, or put a private key in the image."""
    keys = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if not line.strip() or line.lstrip().startswith(b"#"):
            continue
        if not PUBLIC_KEY.search(line):
            raise Error(f"{path}:{number}: not a public key; name a .pub or authorized_keys file")
        keys.append(line + b"\n")
    if not keys:
        raise Error(f"{path}: has no key; name a .pub or authorized_keys file")
    return b"".join(keys)


def authorise(tree: Tree, keys: bytes, scratch: Path) -> None:
    if PurePosixPath("usr/sbin/sshd") not in tree.entries:
        raise Error("the world has no usr/sbin/sshd, so a key would let nobody in")
    file = scratch / "authorized_keys"
    file.write_bytes(keys)
    tree.entries.setdefault(SSH_DIRECTORY.parent, Entry(scratch, "dir", 0o750))
    tree.entries[SSH_DIRECTORY] = Entry(scratch, "dir", 0o700)
    tree.entries[SSH_DIRECTORY / file.name] = Entry(file, "file", 0o600)


def build(
    world: Path, kernel: Path, additions: Sequence[Path], keys: Path | None, output: Path
) -> None:
    tree = image.world_tree(world)
    tree.remove(image.ADELIE_DIRECTORY)
    tree.add(image.find_kernel(kernel), at=image.ADELIE_DIRECTORY)
    for directory in (SYSTEM_FILES, *additions):
        tree.add(directory)
    with tempfile.TemporaryDirectory(prefix="adelie-vm.") as scratch:
        if keys:
            authorise(tree, read_keys(keys), Path(scratch))
        image.write(tree, output)
