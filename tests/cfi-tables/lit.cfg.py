# SPDX-License-Identifier: BSD-2-Clause
"""Tests of cfi-tables. RUN lines find it, clang, FileCheck and LLVM's other tools on PATH."""

import os
import shutil
from pathlib import Path

import lit.formats

top = Path(__file__).resolve().parents[2]
build = Path(os.environ.get("BUILD", top / "build"))

llvm_config = shutil.which("llvm-config-19") or shutil.which("llvm-config19")
if llvm_config is None:
    lit_config.fatal("LLVM 19 is not installed; run 'make test'")

config.name = "cfi-tables"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".ll", ".s", ".S", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(top / "tests/cfi-tables")
config.test_exec_root = str(build / "tests/cfi-tables")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), str(Path(llvm_config).resolve().parent), os.environ["PATH"]]
)
config.substitutions.append(("%top", str(top)))
