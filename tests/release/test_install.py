# SPDX-License-Identifier: BSD-2-Clause
"""'make install' and 'make dist'. The tools are compiled once, so the archive borrows them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from vm_support import RELEASE

TOP = RELEASE.parent
BUILD = Path(os.environ.get("BUILD", TOP / "build"))
# Nothing of the checkout's may be found by accident.
AWAY = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"}

pytestmark = pytest.mark.xdist_group("install")


def run(*command, cwd=TOP, env=None):
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(source, stage, prefix="/opt/adelie"):
    settings = {**os.environ, "BUILD": str(BUILD), "DESTDIR": str(stage), "PREFIX": prefix}
    command = ["sh", "scripts/install.sh"]
    return subprocess.run(command, cwd=source, env=settings, capture_output=True, text=True)


def unpack_release(directory):
    if not (TOP / ".git").exists():
        pytest.skip("an archive is made from a clone")
    archive = run("make", "-s", "dist", f"BUILD={directory}").strip()
    run("tar", "-xzf", archive, cwd=directory)
    source = Path(archive.removesuffix(".tar.gz"))
    # This finds any source that the archive lacks.
    tools = ["-DCMAKE_C_COMPILER=clang", "-DCMAKE_CXX_COMPILER=clang++"]
    tools += [f"-DLLVM_DIR={run('llvm-config', '--cmakedir').strip()}"]
    run("cmake", "-G", "Ninja", "-S", "tools/cfi-tables", "-B", "build", *tools, cwd=source)
    run("ninja", "-n", "-C", "build", cwd=source)
    return source


@pytest.fixture(scope="module", params=["clone", "archive"])
def prefix(request, tmp_path_factory):
    scratch = tmp_path_factory.mktemp(request.param)
    source = TOP if request.param == "clone" else unpack_release(scratch)
    result = install(source, scratch / "a stage")
    assert result.returncode == 0, result.stderr
    if source != TOP:
        shutil.rmtree(source)
    return (scratch / "a stage/opt/adelie").rename(scratch / "moved")


def test_program_is_hardened(prefix, tmp_path):
    shutil.copy(TOP / "demo/shop.c", tmp_path)
    tool = prefix / "bin/cfi-tables"
    command = run("sh", "-c", '"$0" cc -### shop.c 2>&1', tool, cwd=tmp_path, env=AWAY)
    assert f"{prefix}/lib/adelie/cfi-plugin.so" in command
    run(tool, "cc", "shop.c", "-o", "shop", cwd=tmp_path, env=AWAY)
    run(tool, "verify", "shop", cwd=tmp_path, env=AWAY)
    run(tool, "report", "--html", "page", "shop", cwd=tmp_path, env=AWAY)
    assert "charged" in run("./shop", cwd=tmp_path, env=AWAY)


@pytest.mark.parametrize("action", ["image", "release"])
def test_disk_is_made(prefix, world, kernel, tmp_path, action):
    trees = ["--world", world, "--kernel", kernel]
    run(prefix / "bin/adelie-vm", action, *trees, "-o", "disk", cwd=tmp_path, env=AWAY)
    assert (tmp_path / "disk").stat().st_size > 0


@pytest.mark.skipif(not shutil.which("bmake"), reason="needs bmake")
def test_kernel_build_is_pointed_at_the_installed_files(prefix, tmp_path):
    shared = prefix / "share/adelie"
    (tmp_path / "Makefile").write_text(
        f'.include "{shared}/Makefile.inc1"\nall:\n\t@ls ${{CFI_TABLES}} ${{KERNCONFDIR}}/ADELIE\n'
    )
    found = run("bmake", "KERNCONF=ADELIE", cwd=tmp_path, env=AWAY).split()
    assert found == [f"{prefix}/bin/cfi-tables", f"{shared}/sys/amd64/conf/ADELIE"]


def test_no_link_leads_out(prefix):
    for path in prefix.rglob("*"):
        assert path.resolve(strict=True).is_relative_to(prefix)


def test_overview_names_every_page_and_every_command_has_one(prefix):
    pages = {page.name for page in prefix.glob("share/man/man?/*")}
    overview = (prefix / "share/man/man7/adelie.7").read_text()
    named = {f"{name}.{section}" for name, section in re.findall(r"Xr (\S+) (\d)", overview)}
    assert pages - named == {"adelie.7"}
    utilities = (path for path in TOP.glob("usr.sbin/*") if path.is_dir())
    commands = {path.name for path in (*prefix.glob("bin/*"), *utilities)}
    assert commands <= {page[:-2] for page in pages}


def test_relative_prefix_is_refused(tmp_path):
    assert "give a path that starts with /" in install(TOP, tmp_path, "here").stderr


def test_port_is_of_this_version():
    version = (TOP / "VERSION").read_text().strip()
    assert f"DISTVERSION=\t{version}\n" in (RELEASE / "port/Makefile").read_text()
