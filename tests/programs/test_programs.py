# SPDX-License-Identifier: BSD-2-Clause
"""Real programs behave the same hardened as plain, and their policy is complete and tight."""

import json
import shutil

import pytest
from programs import BUILD, PROGRAMS, run

TOOL = BUILD / "bin/cfi-tables"

# SQLite's mutex methods share one type. Lua's sets of its C functions' type are open, through
# dlsym, and so hold every function of that type which a C module could be shown.
EXACT_SETS = {
    "lua": {
        "global_State.frealloc": {"l_alloc"},
        "lua_State.hook": {"hookf", "lstop"},
        "Zio.reader": {"generic_reader", "getF", "getS"},
    },
    "sqlite": {
        "sqlite3_mutex_methods.xMutexEnter": {"noopMutexEnter", "pthreadMutexEnter"},
        "sqlite3_mutex_methods.xMutexLeave": {"noopMutexLeave", "pthreadMutexLeave"},
        "sqlite3_mutex_methods.xMutexFree": {"noopMutexFree", "pthreadMutexFree"},
        "sqlite3_io_methods.xWrite": {"memdbWrite", "memjrnlWrite", "unixWrite"},
    },
}
# A little under what is measured. Inlining puts a quarter of SQLite's sites in one set of 13.
SHARE_AT_MOST_10 = {"lua": 0.9, "sqlite": 0.65}

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="the sources come from apt")


def report(binary):
    return json.loads(run([TOOL, "report", "--json", binary]))


@pytest.fixture(
    scope="module",
    params=[pytest.param(p, id=p.name, marks=pytest.mark.xdist_group(p.name)) for p in PROGRAMS],
)
def program(request):
    return request.param


@pytest.fixture(scope="module")
def hardened(program, tmp_path_factory):
    return program.build([TOOL, "cc", "-O2"], tmp_path_factory.mktemp("hardened") / program.name)


def test_output_equals_a_plain_build(program, hardened, tmp_path):
    expected = program.exercise(program.build(["clang-19", "-O0"], tmp_path / "plain"))
    assert expected.endswith("done\n")
    # A violation aborts, which exercise() raises.
    assert program.exercise(hardened) == expected


def test_every_indirect_transfer_is_accounted_for(hardened):
    run([TOOL, "verify", hardened])


def test_sets_hold_just_what_the_source_puts_there(program, hardened):
    found = {s["name"]: set(s["target_names"]) for s in report(hardened)["sets"]}
    expected = EXACT_SETS[program.name]
    assert {name: found.get(name) for name in expected} == expected


def test_most_sites_have_few_targets(program, hardened):
    assert report(hardened)["calls"]["share_at_most_10"] >= SHARE_AT_MOST_10[program.name]
