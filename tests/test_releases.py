# SPDX-License-Identifier: BSD-2-Clause
"""Which FreeBSD releases Makefile.inc1 takes, with a mock source tree and a mock config(8)."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
CONFIG = """#!/bin/sh
[ "$1" != -V ] || exit 0
echo "$@"
cat DEFAULTS ../../conf/files ../../conf/options ../other
[ ! -e files.cfi ] || cat adelie-options files.cfi
exit ${FAIL:-0}
"""
FILES = {
    "mk/sys.mk": f'MACHINE_ARCH=amd64\nCC=cc\nCONFIGARGS=-g\n.include "{ROOT}/Makefile.inc1"\n',
    "Makefile": "buildkernel:\n\t@cd sys/amd64/conf; PATH=${TMPPATH} config ${CONFIGARGS} MINE\n",
    "bin/config": CONFIG,
    "sys/conf/options": "stock options\n",
    "sys/conf/files": "stock files\n",
    "sys/amd64/conf/DEFAULTS": "stock defaults\n",
    "sys/amd64/other": "stock other\n",
    "kernel/config.c": "",
    "kernel/opt_global.h": "#define KAISER 1\n",
}
BMAKE = shutil.which("bmake")
pytestmark = pytest.mark.skipif(not BMAKE, reason="needs bmake")


@pytest.fixture
def tree(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "bin/config").chmod(0o755)
    (tmp_path / "kernel/Makefile").write_text(f"S={tmp_path}/sys\nall:\n\t@echo ${{CC}}\n")
    (tmp_path / "tmp").mkdir()
    return tmp_path


def make(tree, release, *arguments):
    (tree / "sys/conf/newvers.sh").write_text(f'TYPE="FreeBSD"\nREVISION="{release}"\n')
    settings = {
        "PATH": "/usr/bin:/bin",
        "TMPPATH": f"{tree}/bin:/usr/bin:/bin",
        "TMPDIR": f"{tree}/tmp",
        "SRCTOP": str(tree),
        "SRCRELDATE": f"{release[:2]}00000",
        "KRNLOBJDIR": f"{tree}/kernel",
        "CFI_TABLES": "/bin/sh",
    }
    command = [BMAKE, "-m", tree / "mk", *arguments]
    return subprocess.run(command, cwd=tree, env=settings, capture_output=True, text=True)


@pytest.mark.parametrize("release", ["13.5", "14.1", "14.3", "15.1", "16.0"])
@pytest.mark.parametrize("where", [["buildkernel", "KERNCONF=ADELIE"], ["-C", "kernel", "all"]])
def test_other_release_is_refused_by_name(tree, release, where):
    result = make(tree, release, *where)
    assert result.returncode != 0
    assert (
        f"adelie: {tree}/sys is FreeBSD {release}; use the source of a supported release: 14.2 15.0"
        in result.stderr
    )
    assert "stock" not in result.stdout


def test_tree_without_a_release_is_refused(tree):
    assert "newvers.sh names no FreeBSD release" in make(tree, "", "-C", "kernel", "all").stderr


def test_stock_kernel_builds_on_any_release(tree):
    assert make(tree, "13.5", "buildkernel", "KERNCONF=GENERIC").returncode == 0


@pytest.mark.parametrize("release", ["14.2", "15.0"])
def test_tool_is_told_the_release_first(tree, release):
    rules = re.findall(r"--rules=(\S+)", make(tree, release, "-C", "kernel", "all").stdout)
    assert f"\nversion {release}\n" in Path(rules[0]).read_text()


def test_new_config_is_run_as_it_is(tree):
    lines = make(tree, "15.0", "buildkernel", "KERNCONF=ADELIE").stdout.splitlines()
    assert lines[0].startswith("-g -I ")
    assert lines[1:] == ["stock defaults", "stock files", "stock options", "stock other"]


def test_old_config_finds_our_lists(tree):
    arguments, seen = make(tree, "14.2", "buildkernel", "KERNCONF=ADELIE").stdout.split("\n", 1)
    assert arguments.startswith(f"-s {tree}/sys -g -I ") and arguments.endswith(" MINE")
    options, files = ((ROOT / "sys/conf" / n).read_text() for n in ("options.adelie", "files.cfi"))
    assert seen == f"stock defaults\nstock files\nstock options\n{options}stock other\n{files}"
    assert (tree / "sys/conf/options").read_text() == FILES["sys/conf/options"]
    assert [p.name for p in (tree / "sys/amd64/conf").iterdir()] == ["DEFAULTS"]
    assert not list((tree / "tmp").iterdir())


def test_failure_of_old_config_stops_the_build(tree):
    assert make(tree, "14.2", "buildkernel", "KERNCONF=ADELIE", "FAIL=1").returncode != 0


def test_cleaning_a_kernel_reads_no_input(tree):
    (tree / "kernel/opt_global.h").write_text("#define CFI_TABLES 1\n#define CFI_INLINE 1\n")
    (tree / "kernel/Makefile").write_text("clean:\n\t@cat\n")
    command = [BMAKE, "-m", tree / "mk", "-C", tree / "kernel", "clean"]
    assert subprocess.run(command, input=b"typed\n", capture_output=True).stdout == b"typed\n"
