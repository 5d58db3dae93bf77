# SPDX-License-Identifier: BSD-2-Clause
"""Each way in which endure.py fails a guest, on made-up reports."""

import json

import pytest
from endure import FEATURES, WORKERS, describe, judge, read_phases

LEAK = 100_000


def report(n, *, temp=4096, mbufs=10, wired=9000, rounds=3, moves=None, result="passed", alarm=""):
    malloc = {"malloc-statistics": {"memory": [{"type": "temp", "memory-use": temp}]}}
    zones = {"memory-zone-statistics": {"zone": [{"name": "mbuf", "size": 256, "used": mbufs}]}}
    cached_files = {"name": "vm pgcache", "size": 4096, "used": n * 1000}
    zones["memory-zone-statistics"]["zone"].append(cached_files)
    return [
        *(f"worker {name} {rounds if name == 'disk' else 1} 0" for name in WORKERS),
        f"case {result} fifo/fifo_io:main",
        f"sysctl security.cfi.table_bytes=1 vfs.bufspace=0 vm.stats.vm.v_wire_count={wired} "
        f"vm.stats.vm.v_pdwakeups={n} {alarm}",
        f"malloc {json.dumps({'vmstat': malloc})}",
        f"zones {json.dumps({'vmstat': zones})}",
        f"rerand {json.dumps({'kldrerand': {'module': [{'moves': moves or n}]}})}",
    ]


def verdict(settings):
    lines = [f"kernel ADELIE {' '.join(FEATURES)}"]
    lines += [line for n in range(1, 7) for line in report(n, **settings(n))]
    return list(judge(list(read_phases(lines))))


def test_cache_that_fills_and_stays_is_no_leak():
    assert verdict(lambda n: {"temp": min(n, 5) * LEAK, "alarm": "security.cfi.violations=0"}) == []


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (lambda n: {"temp": n * LEAK}, "malloc type temp grew in every phase"),
        (lambda n: {"mbufs": n * 300}, "zone mbuf grew in every phase"),
        (lambda n: {"wired": 9000 if n < 3 else 14000}, "wired memory grew"),
        (lambda n: {"rounds": int(n != 4)}, "phase 4: the disk worker made no progress"),
        (lambda n: {"moves": min(n, 5)}, "phase 6: no module moved"),
        (lambda n: {"result": "broken"}, "none of FreeBSD's tests passed"),
        (lambda n: {"alarm": f"security.cfi.violations={n // 6}"}, "cfi.violations is 1"),
        (lambda n: {"alarm": f"security.lxfi.violations={n // 6}"}, "lxfi.violations is 1"),
        (lambda n: {"alarm": f"security.kruiser.findings={n // 6}"}, "kruiser.findings is 1"),
    ],
)
def test_fault_is_named(settings, complaint):
    (problem,) = verdict(settings)
    assert complaint in problem


def test_failed_case_is_listed_with_its_reason():
    (phase,) = read_phases(["case failed shm/big:reopen error=12 \x1b[2J", *report(1)])
    assert describe(1, phase).splitlines()[1:] == [r"  failed: shm/big:reopen: 'error=12 \x1b[2J'"]


def test_kernel_without_a_protection_is_refused():
    with pytest.raises(SystemExit, match="lacks cfi_returns"):
        list(read_phases(["kernel MINE cfi_tables cfi_state rerand kaiser kruiser"]))
