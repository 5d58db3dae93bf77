# SPDX-License-Identifier: BSD-2-Clause
"""Stops a guest while user code runs, and lists the kernel's pages in the tables in force.

Fails on any that the processor's own registers do not account for, on a pointer to the direct
map or to a random address, and on a global page in the kernel's tables.
"""

import struct
from collections import Counter
from collections.abc import Iterator

from debugger import PAGE, Cpu, boot, parse_arguments
from tables import Tables

MOST_TEXT = 32 * 1024
MOST_PROBLEMS = 10
CR4_SMEP_SMAP = 3 << 20
LDT_SLOT = 11 * 8


def needs(tables: Tables, cpu: Cpu) -> Iterator[tuple[str, range]]:
    """Yield what this CPU may read or write on its way into the kernel."""
    yield from ((name, cpu.tables[name]) for name in ("IDT", "GDT"))
    tss = cpu.tables["TR"][:104]
    yield "TSS", tss
    rsp0, *ists = struct.unpack("<4xQ24x4Q36x", tables.read(tss))
    yield from (("stack", range(top - 1, top)) for top in (rsp0, *ists))
    limit, low, middle, access, high, upper = struct.unpack(
        "<HHBBxBI4x", tables.read(cpu.tables["GDT"][LDT_SLOT:][:16])
    )
    base = low | middle << 16 | high << 24 | upper << 32
    if access & 0x80:
        yield "LDT", range(base, base + limit + 1)


def problems(tables: Tables, cpus: list[Cpu]) -> Iterator[str]:
    text = tables.text()
    kinds = dict.fromkeys(text, "text")
    for cpu in cpus:
        for kind, needed in needs(tables, cpu):
            kinds |= dict.fromkeys(range(needed.start & -PAGE, needed.stop, PAGE), kind)
        if cpu["CR4"] & CR4_SMEP_SMAP != CR4_SMEP_SMAP:
            yield "SMEP or SMAP is off"
    sizes = Counter(kinds.get(address, "unexplained") for address in tables.pages)
    for kind, count in sizes.items():
        print(f"{kind:12}{count * PAGE:10}")
    print(f"{'in all':12}{len(tables.pages) * PAGE:10}")

    if len(text) * PAGE > MOST_TEXT or text[-1] + PAGE - text[0] != len(text) * PAGE:
        yield f"the text is not one range of at most {MOST_TEXT} bytes"
    if any(tables.pages[address].writable for address in text):
        yield "the text is writable"
    yield from tables.stray_pointers()
    for vector, gate in enumerate(tables.gates(cpus[0])):
        if gate & -PAGE not in text:
            yield f"vector {vector} leads outside the text"
    yield from (f"{address:#x} is unexplained" for address in tables.pages if address not in kinds)


def main() -> None:
    with boot(*parse_arguments(__doc__)) as guest:
        debugger = guest.debugger
        user = debugger.stop_in(3)
        tables = Tables(debugger, user)
        print(f"{(tables.bits - 12) // 9} levels, stopped at {user['RIP']:#x}")
        if any(page.size > PAGE for page in tables.pages.values()):
            raise SystemExit("user mode runs on the kernel's own tables")
        found = list(problems(tables, debugger.cpus()))

        while (kernel := debugger.stop_in(0))["RIP"] & -PAGE in tables.text() and not found:
            continue
        hidden = Tables(debugger, kernel).pages.values()
        found += [f"the kernel's {page.address:#x} is global" for page in hidden if page.is_global]
        print(f"the kernel's own tables have {len(hidden)} pages")
    if found:
        raise SystemExit("\n".join([*found[:MOST_PROBLEMS], f"{len(found)} problems"]))


if __name__ == "__main__":
    main()
