# SPDX-License-Identifier: BSD-2-Clause
"""Lua and SQLite: their sources from Debian, a build with any compiler, and a workload."""

import os
import platform
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD", HERE.parents[1] / "build"))


def run(command: Sequence[str | Path], cwd: Path | None = None) -> str:
    """Returns the standard output of a command, which must succeed."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=1200)
    if done.returncode != 0:
        name = Path(command[0]).name
        raise RuntimeError(f"{name} exited with {done.returncode}:\n{done.stderr[-4000:]}")
    return done.stdout


def download(package: str, scratch: Path) -> Path:
    """Unpacks a source package from this machine's mirror, leaving apt's own state alone."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    mirrors = run(
        [
            *("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"),
            *(f"Release: {release}", "Component: main"),
        ]
    ).split()
    if not mirrors:
        raise RuntimeError(f"apt has no source for '{release} main'")
    (scratch / "sources.list").write_text(f"deb-src {mirrors[0]} {release} main\n")
    (scratch / "lists/partial").mkdir(parents=True)
    apt = [
        "apt-get",
        f"-oDir::Etc::SourceList={scratch}/sources.list",
        "-oDir::Etc::SourceParts=/dev/null",
        f"-oDir::State::Lists={scratch}/lists",
        f"-oDir::Cache={scratch}",
    ]
    run([*apt, "update", "--error-on=any"])
    run([*apt, "source", "--only-source", package], cwd=scratch)
    return next(scratch.glob(f"{package}-*/"))


def prepare_lua(tree: Path) -> None:
    # Debian's luaconf.h expects this from the package's own build.
    (tree / "src/lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "none"\n')
    (tree / "src/luac.c").unlink()


def prepare_sqlite(tree: Path) -> None:
    run(["sh", "configure", "CC=clang-19", "CFLAGS=-O0", "--disable-tcl"], cwd=tree)
    run(["make", "sqlite3.c"], cwd=tree)


@dataclass(frozen=True)
class Program:
    name: str
    package: str
    prepare: Callable[[Path], None]
    sources: str
    driver: tuple[Path, ...]
    flags: tuple[str, ...]
    workload: Path

    def tree(self) -> Path:
        tree = BUILD / "programs" / self.package
        if not tree.exists():
            tree.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
                unpacked = download(self.package, Path(scratch))
                self.prepare(unpacked)
                unpacked.rename(tree)
        return tree

    def build(self, compiler: Sequence[str | Path], output: Path) -> Path:
        tree = self.tree()
        sources = [*sorted(tree.glob(self.sources)), *self.driver]
        run([*compiler, "-w", f"-I{tree}", *sources, *self.flags, "-lm", "-o", output])
        return output

    def exercise(self, binary: Path, rounds: int = 1) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            return run([binary, self.workload, str(rounds)], cwd=Path(scratch))


PROGRAMS = (
    Program(
        name="lua",
        package="lua5.4",
        prepare=prepare_lua,
        sources="src/*.c",
        driver=(),
        flags=("-DLUA_USE_LINUX",),
        workload=HERE / "workload.lua",
    ),
    Program(
        name="sqlite",
        package="sqlite3",
        prepare=prepare_sqlite,
        sources="sqlite3.c",
        driver=(HERE / "sqlite_driver.c",),
        flags=("-DSQLITE_ENABLE_FTS5", "-DSQLITE_ENABLE_RTREE", "-DSQLITE_ENABLE_MATH_FUNCTIONS"),
        workload=HERE / "workload.sql",
    ),
)
