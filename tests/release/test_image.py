# SPDX-License-Identifier: BSD-2-Clause
"""'adelie-vm image' on mock trees, with the real makefs and mtools."""

import os
import shutil
import stat
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from ufs_reader import Ufs
from vm_support import PROGRAM, RELEASE, Result, adelie_vm, assert_refused, write_tree


class Builder:
    def __init__(self, world: Path, kernel: Path, output: Path) -> None:
        self.world, self.kernel, self.output = world, kernel, output
        self.program = PROGRAM
        self.action = ["image"]

    def attempt(self, *additions: Path) -> Result:
        trees = [f"--world={self.world}", f"--kernel={self.kernel}"]
        trees += [f"--add={tree}" for tree in additions]
        return adelie_vm(*self.action, *trees, "-o", self.output, program=self.program)

    def sectors(self, first: int, count: int = 1) -> bytes:
        with self.output.open("rb") as disk:
            return os.pread(disk.fileno(), count * 512, first * 512)

    def partition_offset(self, index: int) -> int:
        return 512 * int.from_bytes(self.sectors(2)[index * 128 + 32 :][:8], "little")

    def build(self, *additions: Path) -> Ufs:
        result = self.attempt(*additions)
        assert (result.returncode, result.stderr) == (0, b"")
        assert list(self.output.parent.iterdir()) == [self.output]
        return Ufs(self.output, self.partition_offset(1))

    def refuses(self, message: str, *additions: Path) -> None:
        assert_refused(self.attempt(*additions), message)
        assert not list(self.output.parent.iterdir())


@pytest.fixture
def builder(world: Path, kernel: Path, tmp_path: Path) -> Builder:
    (tmp_path / "out").mkdir()
    return Builder(world, kernel, tmp_path / "out/disk.img")


def test_both_partition_tables_are_valid(builder: Builder) -> None:
    builder.build()
    last = builder.output.stat().st_size // 512 - 1
    assert builder.sectors(0)[510:] == b"\x55\xaa"
    for here, other in ((1, last), (last, 1)):
        header = builder.sectors(here)[:92]
        fields = struct.unpack("<8s8xI4xQQ32xQ8xI", header)
        table = builder.sectors(fields[4], 32)
        assert fields[:4] == (
            b"EFI PART",
            zlib.crc32(header[:16] + bytes(4) + header[20:]),
            here,
            other,
        )
        assert fields[5] == zlib.crc32(table)


def test_fstab_names_the_partitions(builder: Builder) -> None:
    fstab = builder.build()["etc/fstab"].data.decode()
    for start in (56, 128 + 56):
        label = builder.sectors(2)[start : start + 72].decode("utf-16-le").rstrip("\0")
        assert f"/dev/gpt/{label}\t" in fstab


def test_firmware_finds_the_worlds_loader(builder: Builder) -> None:
    builder.build()
    esp = f"{builder.output}@@{builder.partition_offset(0)}"
    loader = subprocess.check_output(["mtype", "-i", esp, "::EFI/BOOT/BOOTX64.EFI"])
    assert loader == b"the loader"


@pytest.mark.parametrize("below", [".", "boot/kernel"])
def test_kernel_replaces_the_worlds(builder: Builder, below: str) -> None:
    write_tree(builder.world, {"boot/kernel/kernel": "old", "boot/kernel/stale.ko": ""})
    builder.kernel /= below
    root = builder.build()
    assert root["boot/kernel/kernel"].data == b"the kernel"
    assert root["boot/kernel/if_em.ko"].data == b"em"
    assert root.get("boot/kernel/stale.ko") is None


def test_metalog_gives_owners_and_modes(builder: Builder) -> None:
    metalog = (
        "#mtree 2.0\n"
        "./sbin/shutdown type=file uname=root gname=wheel mode=0555\n"
        ".//sbin/shutdown type=file uname=root gname=operator mode=04554 tags=package=runtime\n"
        "./home/a\\040b\\sc type=dir uname=tests gname=wheel mode=0700\n"
        "./since/deleted type=file uname=root gname=wheel mode=0444\n"
    )
    write_tree(builder.world, {"METALOG": metalog, "sbin/shutdown": "", "home/a b c/f": ""})
    root = builder.build()
    shutdown, home = root["sbin/shutdown"], root["home/a b c"]
    assert (shutdown.mode, shutdown.uid, shutdown.gid) == (stat.S_IFREG | 0o4554, 0, 5)
    assert (home.mode, home.uid, home.gid) == (stat.S_IFDIR | 0o700, 977, 0)
    assert root.get("METALOG") is None


def test_added_trees_win_in_order_and_belong_to_root(builder: Builder, tmp_path: Path) -> None:
    (builder.world / "tmp").mkdir()
    (builder.world / "tmp").chmod(0o1777)
    first = write_tree(tmp_path / "first", {"etc/rc.conf": "mine", "tmp/f": "1"})
    second = write_tree(tmp_path / "second", {"tmp/f": "2"})
    (second / "tmp/f").chmod(0o750)
    root = builder.build(first, second)
    assert root["etc/rc.conf"].data == b"mine"
    file = root["tmp/f"]
    assert (file.data, stat.S_IMODE(file.mode), file.uid, file.gid) == (b"2", 0o750, 0, 0)
    assert stat.S_IMODE(root["tmp"].mode) == 0o1777


def test_odd_names_keep_their_modes(builder: Builder) -> None:
    names = ["[", "a b", "#c", "d\\e", "f\ng", "h*", "hi", "é=1"]
    write_tree(builder.world, {f"bin/{name}": name for name in names})
    for index, name in enumerate(names):
        (builder.world / "bin" / name).chmod(0o700 + index)
    root = builder.build()
    for index, name in enumerate(names):
        file = root[f"bin/{name}"]
        assert (file.data.decode(), stat.S_IMODE(file.mode)) == (name, 0o700 + index)


def test_links_stay_links(builder: Builder) -> None:
    (builder.world / "sbin/twin").hardlink_to(builder.world / "sbin/init")
    (builder.world / "sys").symlink_to("usr/src/sys")
    root = builder.build()
    assert root["sbin/twin"].number == root["sbin/init"].number
    assert (stat.S_IFMT(root["sys"].mode), root["sys"].data) == (stat.S_IFLNK, b"usr/src/sys")


def test_debug_files_are_left_out(builder: Builder) -> None:
    write_tree(builder.kernel, {"usr/lib/debug/boot/kernel/kernel.debug": ""})
    assert builder.build().get("usr/lib/debug") is None


def test_works_installed_behind_a_link(builder: Builder, tmp_path: Path) -> None:
    shutil.copytree(RELEASE, tmp_path / "libexec/adelie")
    builder.program = tmp_path / "adelie-vm"
    builder.program.symlink_to("libexec/adelie/adelie-vm")
    assert b"adelie-job: start" in builder.build()["usr/libexec/adelie-job"].data


def test_nothing_is_written_through_a_link(builder: Builder, tmp_path: Path) -> None:
    outside = tmp_path / "outside"
    outside.mkdir()
    (builder.world / "home").symlink_to(outside)
    builder.refuses("cannot replace the link", write_tree(tmp_path / "add", {"home/f": ""}))
    assert not list(outside.iterdir())


@pytest.mark.parametrize(
    ("name", "target"), [("boot/loader.efi", "installworld"), ("etc/rc", "distribution")]
)
def test_incomplete_world(builder: Builder, name: str, target: str) -> None:
    (builder.world / name).unlink()
    builder.refuses(f"no {name}; 'make {target}'")


def test_missing_trees(builder: Builder, tmp_path: Path) -> None:
    builder.refuses("absent: No such file or directory", tmp_path / "absent")
    builder.kernel = builder.world
    builder.refuses("no kernel")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("./etc/rc type=file mode=rwx", "METALOG:1: not an entry"),
        ("./etc/r", "METALOG:1: not an entry"),
        ("./etc/rc type=file uname=stranger", "no user or group 'stranger'"),
    ],
)
def test_bad_metalog(builder: Builder, line: str, message: str) -> None:
    write_tree(builder.world, {"METALOG": line})
    builder.refuses(message)


def test_special_file(builder: Builder) -> None:
    os.mkfifo(builder.world / "fifo")
    builder.refuses("fifo: not a file, directory or symbolic link")


def test_late_failure_keeps_the_old_image(builder: Builder) -> None:
    builder.output.write_text("old")
    (builder.world / "boot/loader.efi").write_bytes(bytes(20 << 20))
    assert_refused(builder.attempt(), "mcopy failed")
    assert list(builder.output.parent.iterdir()) == [builder.output]
    assert builder.output.read_text() == "old"


KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA== a comment"


@pytest.mark.parametrize("installed_as", ["kernel", "adelie"])
def test_release_keeps_the_stock_kernel_and_runs_no_job(builder, installed_as):
    write_tree(builder.world, {"boot/kernel/kernel": "stock", "etc/ttys": "the world's"})
    (builder.kernel / "boot/kernel").rename(builder.kernel / "boot" / installed_as)
    builder.action = ["release"]
    root = builder.build()
    assert root["boot/kernel/kernel"].data == b"stock"
    assert root["boot/adelie/kernel"].data == b"the kernel"
    assert b'kernel="adelie"' in root["boot/loader.conf"].data
    assert root["etc/ttys"].data == b"the world's"
    assert root.get("usr/libexec/adelie-job") is None
    assert root.get("firstboot")
    assert root["etc/rc.d/adelie_root"].mode & stat.S_IXUSR


def test_release_takes_roots_keys(builder, tmp_path):
    write_tree(builder.world, {"usr/sbin/sshd": ""})
    (tmp_path / "keys").write_bytes(f"# mine\r\n\r\n{KEY}\r\nno-pty {KEY}".encode())
    builder.action = ["release", f"--ssh-keys={tmp_path}/keys"]
    keys = builder.build()["root/.ssh/authorized_keys"]
    assert keys.data.decode() == f"{KEY}\nno-pty {KEY}\n"
    assert (stat.S_IMODE(keys.mode), keys.uid) == (0o600, 0)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("-----BEGIN OPENSSH PRIVATE KEY-----\n", "keys:1: not a public key"),
        ("\n", "keys: has no key"),
        (KEY, "the world has no usr/sbin/sshd"),
    ],
)
def test_release_does_not_lock_its_owner_out(builder, tmp_path, text, complaint):
    (tmp_path / "keys").write_text(text)
    builder.action = ["release", f"--ssh-keys={tmp_path}/keys"]
    builder.refuses(complaint)
