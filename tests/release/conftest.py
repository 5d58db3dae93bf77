# SPDX-License-Identifier: BSD-2-Clause
"""Mock installed trees, and a PATH on which the hypervisors are mocks."""

import shutil
import sys
from pathlib import Path

import pytest
from vm_support import RELEASE, Host, adelie_vm, write_tree

sys.path.insert(0, str(RELEASE))

MOCKED = (
    "qemu-system-x86_64",
    "bhyve",
    "bhyvectl",
    "ifconfig",
    "jail",
    "jexec",
    "kldload",
    "kruiserd",
)


@pytest.fixture
def world(tmp_path: Path) -> Path:
    return write_tree(
        tmp_path / "world",
        {
            "boot/loader.efi": "the loader",
            "sbin/init": "init",
            "etc/rc": "rc",
            "etc/master.passwd": "# users\nroot::0:0::0:0::/root:\ntests:*:977:977::0:0::/:\n",
            "etc/group": "wheel:*:0:root\noperator:*:5:root\n",
        },
    )


@pytest.fixture
def kernel(tmp_path: Path) -> Path:
    files = {"boot/kernel/kernel": "the kernel", "boot/kernel/if_em.ko": "em"}
    return write_tree(tmp_path / "kernel", files)


@pytest.fixture
def host(tmp_path: Path, world: Path, kernel: Path, monkeypatch: pytest.MonkeyPatch) -> Host:
    host = Host(tmp_path)
    built = adelie_vm("image", "--world", world, "--kernel", kernel, "-o", host.image)
    assert built.returncode == 0, built.stderr

    programs = tmp_path / "bin"
    mock = f"#!{sys.executable}\n" + Path(__file__).with_name("mock_host.py").read_text()
    write_tree(programs, dict.fromkeys(MOCKED, mock))
    for name in MOCKED:
        (programs / name).chmod(0o755)
    host.firmware.touch()
    host.scratch.mkdir()
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    monkeypatch.setenv("TMPDIR", str(host.scratch))
    monkeypatch.setenv("MOCK_HOST", str(tmp_path))
    assert all(shutil.which(name) == str(programs / name) for name in MOCKED)
    return host
