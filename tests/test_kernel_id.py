# SPDX-License-Identifier: BSD-2-Clause
"""sys/conf/kernel-id.sh, on a mock source tree and build directory."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[1] / "sys/conf/kernel-id.sh"


class Build:
    def __init__(self, root):
        self.root = root
        self.release("15.0", "RELEASE")
        for name in "sys/sys/param.h", "obj/opt_global.h", "tool":
            self.write(name, name)
        assert self.identify().returncode == 0
        self.first = self.id()
        for name in "obj/a.o", "obj/modules/m/m.o", "obj/modules/m/m.ko":
            self.write(name, "")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text + "\n")

    def release(self, revision, branch):
        self.write("sys/conf/newvers.sh", f'REVISION="{revision}"\nBRANCH="{branch}"')

    def identify(self, settings="if_em"):
        command = ["sh", SCRIPT, "sys", "ADELIE", "obj/id", settings, "tool"]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True)

    def id(self):
        return (self.root / "obj/id").read_text()

    def built(self):
        return sorted(p.name for p in self.root.rglob("*o") if p.is_file())


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path)


def test_unchanged_build_keeps_everything(build):
    build.identify()
    assert build.id() == build.first
    assert build.built() == ["a.o", "m.ko", "m.o"]


def test_security_update_relinks_modules(build):
    build.release("15.0", "RELEASE-p1")
    build.identify()
    assert build.id() != build.first
    assert build.built() == ["a.o", "m.o"]


def test_new_tool_recompiles_everything(build):
    build.write("tool", "newer")
    build.identify()
    assert build.id() != build.first
    assert build.built() == []


def test_new_settings_recompile_everything(build):
    build.identify(settings="if_em if_vtnet")
    assert build.built() == []
