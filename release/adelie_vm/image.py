# SPDX-License-Identifier: BSD-2-Clause
"""'adelie-vm image': make a bootable disk from installed trees, without root."""

import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from . import disk
from .host import Error, call
from .tree import Tree

GUEST_FILES = Path(__file__).with_name("guest")
KERNEL_DIRECTORY = PurePosixPath("boot/kernel")
ADELIE_DIRECTORY = PurePosixPath("boot/adelie")
# What a world must have, and the make target that installs it.
WORLD_FILES = {
    "boot/loader.efi": "installworld",
    "sbin/init": "installworld",
    "etc/rc": "distribution",
    "etc/master.passwd": "distribution",
    "etc/group": "distribution",
}
FREE_BYTES = 512 * disk.MIB
FREE_FILES = 30000


def world_tree(world: Path) -> Tree:
    for name, target in WORLD_FILES.items():
        if not (world / name).is_file():
            raise Error(f"{world}: no {name}; 'make {target}' installs it")
    tree = Tree()
    tree.add(world)
    return tree


def find_kernel(kernel: Path) -> Path:
    """Return the directory that holds the kernel and its modules."""
    for directory in (kernel / ADELIE_DIRECTORY, kernel / KERNEL_DIRECTORY, kernel):
        if (directory / "kernel").is_file():
            return directory
    raise Error(f"{kernel}: no kernel; 'make installkernel' installs it")


def merge(world: Path, kernel: Path, additions: Sequence[Path]) -> Tree:
    tree = world_tree(world)
    # Modules of a kernel that came with the world would not match this one.
    tree.remove(KERNEL_DIRECTORY)
    directory = find_kernel(kernel)
    if directory == kernel / KERNEL_DIRECTORY:
        tree.add(kernel)
    else:
        tree.add(directory, at=KERNEL_DIRECTORY)
    for directory in (GUEST_FILES, *additions):
        tree.add(directory)
    return tree


def make_root(tree: Tree, scratch: Path) -> Path:
    root, stage, specification = (scratch / name for name in ("ufs", "root", "mtree"))
    specification.write_text(tree.specification())
    tree.stage(stage)
    # FreeBSD 15.0 rejects the UFS2 superblock that Debian's makefs writes.
    options = "version=1,bsize=32768,fsize=4096"
    free = ("-b", str(FREE_BYTES), "-f", str(FREE_FILES))
    call("makefs", "-t", "ffs", "-o", options, *free, "-F", specification, root, stage)
    return root


def make_esp(tree: Tree, scratch: Path) -> Path:
    esp = scratch / "esp"
    geometry = ("-T", str(disk.ESP_SIZE // disk.SECTOR), "-h", "64", "-s", "32")
    call("mformat", "-i", esp, "-C", *geometry, "::")
    call("mmd", "-i", esp, "::efi", "::efi/boot")
    loader = tree.source("boot/loader.efi").absolute()
    call("mcopy", "-i", esp, loader, "::efi/boot/bootx64.efi")
    return esp


def write(tree: Tree, output: Path) -> None:
    if not output.parent.is_dir():
        raise Error(f"{output.parent}: no such directory")
    if output.exists() and not output.is_file():
        raise Error(f"{output}: exists and is not a regular file")
    # Beside the output, so that the finished image appears by a rename.
    with tempfile.TemporaryDirectory(prefix=".adelie-vm.", dir=output.absolute().parent) as name:
        scratch = Path(name)
        image = scratch / "image"
        disk.assemble(make_esp(tree, scratch), make_root(tree, scratch), image)
        image.replace(output)


def build(world: Path, kernel: Path, additions: Sequence[Path], output: Path) -> None:
    write(merge(world, kernel, additions), output)
