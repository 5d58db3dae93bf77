# SPDX-License-Identifier: BSD-2-Clause
"""The parsers under libFuzzer and the sanitizers, starting from the project's own files.

The runs are seeded and short. With FUZZ_SECONDS set, each goes on for that long from a new seed.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("fuzz")

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[1]
TOOL = TOP / "tools/cfi-tables"
SECONDS = os.environ.get("FUZZ_SECONDS")
FLAGS = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", f"-I{TOP}/sys"]
FLAGS += ["-O1" if SECONDS else "-O0", "-gline-tables-only"]
READERS = ["facts/Facts", "facts/Rules", "facts/StateRules"]
READERS += ["isolate/Contracts", "isolate/Text", "isolate/Translate"]


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, **options)


def fuzz(command, runs, directory):
    """An input that fails is left in the directory; give it to the same command to repeat it."""
    # Compared values include addresses, which differ from run to run.
    seeded = ["-seed=1", "-use_cmp=0", f"-runs={runs}"]
    options = ["-timeout=60", "-len_control=0", "-verbosity=0", "-print_funcs=0", "-reload=0"]
    options += [f"-max_total_time={SECONDS}"] if SECONDS else seeded
    output = run(*command, *options, cwd=directory, stdout=subprocess.PIPE).stdout
    print(output)
    accepted, refused = map(int, re.search(r"(\d+) accepted, (\d+) refused", output).groups())
    assert min(accepted, refused) > (accepted + refused) / 200


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    directory = tmp_path_factory.mktemp("modules")
    mode = ["--module", "--movable", "--returns=ret"]
    flags = ["-target", "x86_64-unknown-freebsd15.0", "-O2", "-ffreestanding", "-mno-red-zone"]
    for name in ("bus", "card"):
        source = HERE / f"seeds/{name}.c"
        run("cfi-tables", "cc", *mode, *flags, "-mno-sse", "-c", source, cwd=directory)
        link = ["--kernel-id=test", "-r", f"{name}.o", "-o", f"{name}.ko"]
        run("cfi-tables", "ld", *mode, *link, cwd=directory)
    return directory


@pytest.fixture(scope="module")
def parsers(tmp_path_factory):
    directory = tmp_path_factory.mktemp("parsers")
    llvm = run("llvm-config", "--includedir", "--libdir", stdout=subprocess.PIPE)
    headers, libraries = llvm.stdout.splitlines()
    run("clang", *FLAGS, "-c", TOP / "sys/security/cfi/cfi_flow.c", cwd=directory)
    sources = [HERE / "tool/parsers.cpp", *(TOOL / f"{name}.cpp" for name in READERS)]
    flags = [*FLAGS, "-fno-rtti", "-fno-sanitize=vptr", f"-I{TOOL}", "-isystem", headers]
    link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lLLVM", "-fuse-ld=lld"]
    run("clang++", *flags, *sources, "cfi_flow.o", *link, "-o", "parsers", cwd=directory)
    return directory / "parsers"


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    return tmp_path / "corpus"


def test_module_loader(modules, tmp_path):
    run("clang", *FLAGS, "-Wall", "-Werror", HERE / "module.c", "-o", tmp_path / "module")
    files = [f"--{modules}/bus.ko", f"--{modules}/card.ko"]
    fuzz([tmp_path / "module", *files, "-max_len=129"], 4000, tmp_path)


def test_facts(parsers, modules, corpus):
    for file in modules.glob("*.o"):
        run("llvm-objcopy", f"--dump-section=.cfi.facts={corpus / file.name}", file, os.devnull)
    fuzz([parsers, "--facts", "-mutate_depth=1", corpus], 2000, corpus.parent)


@pytest.mark.parametrize(("reader", "pattern"), [("rules", "*.rules"), ("annotations", "*.lxfi")])
def test_text(parsers, corpus, reader, pattern):
    """A file is read only up to its first mistake, so each paragraph is a seed too."""
    files = sorted([*(TOP / "sys").rglob(pattern), *TOOL.glob(pattern)])
    for number, file in enumerate(files):
        shutil.copy(file, corpus / str(number))
        for part, text in enumerate(file.read_text().split("\n\n")):
            (corpus / f"{number}.{part}").write_text(text + "\n")
    command = [parsers, f"--{reader}", "-max_len=1024", corpus]
    fuzz(command, len(list(corpus.iterdir())) + 4000, corpus.parent)
