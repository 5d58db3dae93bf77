# SPDX-License-Identifier: BSD-2-Clause
"""release/package.sh, with a mock of pkg-create(8) that prints what it is given."""

import subprocess

import pytest
from vm_support import RELEASE, write_tree

VERSION = (RELEASE.parent / "VERSION").read_text().strip()
MOCK = """#!/bin/sh
[ "$1 $2 $4 $6 $8" = "create -m -p -r -o" ] || exit
cat "$3/+MANIFEST"
cd "$7$(sed -n 's/^prefix = "\\(.*\\)"/\\1/p' "$3/+MANIFEST")" || exit
while read -r name; do ls -d "$name" || exit; done <"$5"
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    (write_tree(tmp_path / "bin", {"pkg": MOCK}) / "pkg").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")

    def package(kind, files):
        command = [RELEASE / "package.sh", kind, write_tree(tmp_path / "a tree", files), "out"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return package


@pytest.mark.parametrize(
    ("identity", "version"),
    [
        ("15.0-RELEASE-ADELIE-1f", "15.0p0"),
        ("15.0-RELEASE-p12-ADELIE-TEST-1f", "15.0p12"),
        ("14.3-RELEASE-p1-MINE-1f", "14.3p1"),
    ],
)
def test_kernel_goes_beside_the_stock_one(package, identity, version):
    files = {"kernel": "", "if_em.ko": "", "adelie/adelie-id": identity + "\n"}
    lines = package("kernel", files).stdout.splitlines()
    assert {'prefix = "/boot"', f'abi = "FreeBSD:{version[:2]}:amd64"'} <= set(lines)
    assert lines[-4:-1] == sorted(f"adelie/{name}" for name in files)
    assert lines[-1] == f"out/adelie-kernel-{VERSION}.{version}.pkg"


def test_utilities(package):
    names = ["etc/rc.d/kldrerand", "sbin/kldcheck", "share/man/man7/adelie.7"]
    lines = package("utils", {f"usr/local/{name}": "" for name in names}).stdout.splitlines()
    assert lines[-4:] == [*names, f"out/adelie-utils-{VERSION}.pkg"]


@pytest.mark.parametrize(
    ("kind", "files", "complaint"),
    [
        ("kernel", {"kernel": "GENERIC"}, "not where installkernel put a kernel"),
        ("kernel", {"kernel": "", "adelie/adelie-id": '1"\n'}, "adelie-id: damaged"),
        ("utils", {"usr/sbin/kldcheck": ""}, "no usr/local/sbin/kldcheck"),
        ("world", {"COPYRIGHT": ""}, "neither utils nor kernel"),
    ],
)
def test_wrong_tree_is_refused(package, kind, files, complaint):
    result = package(kind, files)
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr
