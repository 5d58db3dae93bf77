# SPDX-License-Identifier: BSD-2-Clause
"""sys/conf/adelie.modules.mk, with a mock kernel and mock system makefiles."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

FRAGMENT = Path(__file__).resolve().parents[1] / "sys/conf/adelie.modules.mk"
FILES = {
    "mk/sys.mk": f'.MAIN: all\nMACHINE_ARCH=amd64\nCC=cc\nLD=ld\n.include "{FRAGMENT}"',
    "mk/bsd.kmod.mk": ".-include <local.kmod.mk>\nall: m.o\nm.o:\n\t@echo ${CC} | tee $@",
    "Makefile": "KMOD=m\nSRCS=m.c\n.include <bsd.kmod.mk>",
    "program.mk": "all:\n\t@echo ${CC} ${KERNBUILDDIR}",
    "port.mk": "all:\n\t@env -i ${WRK_ENV} /usr/bin/env",
    "bin/cfi-tables": "tool",
    "lib/adelie/cfi-plugin.so": "plugin",
    "generic/kernel": "",
    "sys/conf/newvers.sh": 'REVISION="15.0"',
    "kernel/adelie/adelie-id": "first",
    "kernel/adelie/adelie-tool": hashlib.sha256(b"tool\nplugin\n").hexdigest(),
    "kernel/adelie/opt_global.h": "#define CFI_TABLES 1",
}
BMAKE = shutil.which("bmake")
pytestmark = pytest.mark.skipif(not BMAKE, reason="needs bmake")


@pytest.fixture
def root(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    return tmp_path


def make(root, *arguments, kernel="kernel"):
    environment = {
        "PATH": "/usr/bin:/bin:/sbin",
        "ADELIE_KERNEL": str(root / kernel),
        "CFI_TABLES": str(root / "bin/cfi-tables"),
    }
    # Debian's bmake is older than .SYSPATH, so the second -m does its work.
    command = [BMAKE, "-m", root / "mk", "-m", FRAGMENT.parent, *arguments]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


def test_module_is_compiled_with_the_installed_rules(root):
    rules = f"--rules={root}/kernel/adelie/adelie.rules"
    assert make(root).stdout.split() == [f"{root}/bin/cfi-tables", "cc", "--module", rules]


@pytest.mark.parametrize(
    ("options", "rules", "guarded", "bound"),
    [
        ("KAISER", "kaiser", False, False),
        ("KRUISER", "kruiser", False, False),
        ("RERAND", "loader rerand", False, True),
        ("CFI_TABLES", "loader tables", True, True),
        ("KRUISER RERAND CFI_TABLES", "loader tables rerand kruiser", True, True),
    ],
)
def test_each_option_brings_only_its_own(root, options, rules, guarded, bound):
    defines = "".join(f"#define {option} 1\n" for option in options.split())
    (root / "kernel/adelie/opt_global.h").write_text(defines)
    (root / "kernel/adelie/Makefile").write_text("S=../../sys\n")
    (root / "mk/bsd.kmod.mk").write_text(".-include <local.kmod.mk>\nall:\n\t@echo ${LD}\n")
    words = make(root, f"KERNBUILDDIR={root}/kernel/adelie").stdout.split()
    assert [word for word in words if word.startswith("--rules=")] == [
        f"--rules={FRAGMENT.parent}/releases/15.0.rules",
        *(f"--rules={FRAGMENT.parent}/adelie-{name}.rules" for name in rules.split()),
    ]
    assert ("--unguarded" not in words) == guarded
    assert ("--kernel-id=first" in words) == bound


def test_module_with_rules_of_its_own_borrows_from_itself(root):
    (root / "kernel/adelie/opt_global.h").write_text("#define CFI_TABLES 1\n#define CFI_INLINE 1\n")
    (root / "kernel/adelie/Makefile").write_text("S=../../sys\n")
    module, source = root / "sys/modules/zfs", root / "sys/contrib/openzfs/module/avl/avl.c"
    for directory in module, source.parent:
        directory.mkdir(parents=True)
    source.touch()
    (module / "Makefile").write_text(
        f".PATH: {source.parent}\n.include <local.kmod.mk>\n"
        "all: avl.o other.o\navl.o other.o:\n\t${CC} -o $@\n"
    )
    done = make(root, "-n", "-C", module, f"KERNBUILDDIR={root}/kernel/adelie")
    offer, borrower, other = map(str.split, done.stdout.splitlines())
    assert {"--offer", str(source), "avl.offer.o"} <= set(offer)
    assert {"--borrow=avl.offer.o", "avl.o"} <= set(borrower)
    assert f"--rules={FRAGMENT.parent}/adelie-inline-zfs.rules" in offer
    assert not [word for word in offer + other if word.startswith("--borrow")]


def test_option_without_its_base_is_refused(root):
    (root / "kernel/adelie/opt_global.h").write_text("#define CFI_RETURNS 1\n")
    assert '"options CFI_RETURNS" needs "options CFI_TABLES"' in make(root).stderr


def test_other_builds_are_untouched(root):
    assert make(root, kernel="generic").stdout == "cc\n"
    assert make(root, "-f", "program.mk").stdout == "cc\n"


def test_port_passes_the_kernel_on(root):
    assert make(root, "-f", "port.mk").stdout == f"ADELIE_KERNEL={root}/kernel\n"


def test_new_kernel_recompiles_the_module(root):
    assert "--module" in make(root).stdout
    os.utime(root / "m.o", (1, 1))
    os.utime(root / "adelie-first.stamp", (1, 1))
    assert "--module" not in make(root).stdout
    (root / "kernel/adelie/adelie-id").write_text("second\n")
    assert "--module" in make(root).stdout


def test_other_tool_is_refused(root):
    (root / "bin/cfi-tables").write_text("newer\n")
    result = make(root)
    assert result.returncode != 0
    assert f"did not build the kernel in {root}/kernel;" in result.stderr
    assert not (root / "m.o").exists()


def test_missing_kernel_is_refused(root):
    result = make(root, kernel="typo")
    assert result.returncode != 0
    assert "typo, which is not a directory" in result.stderr


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ([], ["--movable"]),
        (["RERAND_MODULES=other m"], ["--movable"]),
        (["RERAND_MODULES=other"], ["--pinned", "--pinned=it is not in RERAND_MODULES"]),
        (["RERAND_EXCLUDE=m"], ["--pinned", "--pinned=it is in RERAND_EXCLUDE"]),
        (["RERAND_MODULES=m", "RERAND_PINNED.m=it's so"], ["--pinned", "--pinned=it's so"]),
        (["RERAND_MODULES=all", "RERAND_NEAR=m"], []),
    ],
)
def test_settings_choose_whether_a_module_moves(root, settings, flags):
    (root / "kernel/adelie/opt_global.h").write_text("#define CFI_TABLES 1\n#define RERAND 1\n")
    (root / "mk/bsd.kmod.mk").write_text(
        ".-include <local.kmod.mk>\nall:\n\t@printf '%s\\n' ${LD}\n"
    )
    words = make(root, *settings).stdout.splitlines()
    assert "--module" in words
    assert [word for word in words if word.startswith(("--movable", "--pinned"))] == flags
