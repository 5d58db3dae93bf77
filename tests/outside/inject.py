# SPDX-License-Identifier: BSD-2-Clause
"""Interrupts each instruction that a guest's kernel runs on user mode's page tables.

Each gets an NMI and a machine check, and must go on with the same registers and tables. So must
user code. Then a double fault is forced on those tables, and must end in the kernel's report.
"""

import re
from collections import Counter

from debugger import PAGE, PATIENCE, Cpu, Debugger, boot, parse_arguments
from tables import Tables

# The vector, and the monitor's command. FreeBSD takes this error for a spurious one.
EVENTS = {"NMI": (2, "nmi"), "machine check": (18, "mce 0 1 0xa000000000000001 5 0 0")}
SWAPGS_OR_CR3_LOAD = rb"\x0f\x01\xf8|\x0f\x22[\xd8-\xdf]"
# Those of the workload: #DE, #DB, #BP, #UD, #GP and #PF.
FAULTS = (0, 1, 3, 6, 13, 14)
ROUNDS = 3
TRIES = 2000


def survey(debugger: Debugger, tables: Tables, user: Cpu) -> set[int]:
    """Step through the workload's crossings; return what ran on its tables."""
    pages = tables.text()
    text = range(pages[0], pages[-1] + PAGE)
    doors = {text[m.start()] for m in re.finditer(SWAPGS_OR_CR3_LOAD, tables.read(text))}
    gates = tables.gates(user)
    doors |= set(gates)
    seen: Counter[int] = Counter()
    while any(seen[gates[vector]] < ROUNDS for vector in FAULTS):
        cpu = debugger.run_to(doors)
        while True:
            if cpu["CR3"] == user["CR3"]:
                seen[cpu["RIP"]] += 1
            cpu = debugger.step()
            if cpu["RIP"] not in text or (cpu["CR3"] != user["CR3"] and cpu["RIP"] not in doors):
                break
    return set(seen)


def arrive(debugger: Debugger, address: int, user: Cpu) -> Cpu:
    for _ in range(TRIES):
        debugger.step()
        if (cpu := debugger.run_to([address]))["CR3"] == user["CR3"]:
            return cpu
    raise SystemExit(f"{address:#x} did not run again")


def interrupt(debugger: Debugger, before: Cpu, event: str, gates: list[int]) -> None:
    vector, command = EVENTS[event]
    place = f"{event} at {before['RIP']:#x}"
    debugger.monitor(command)
    if debugger.run_to([gates[vector]])["CR3"] != before["CR3"]:
        raise SystemExit(f"{place}: it came on other tables")

    # The handler may leave through the same instruction, on its own stack.
    while (after := debugger.run_to([before["RIP"]]))["RSP"] != before["RSP"]:
        debugger.step()
    # A page fault's address is of no more use once user mode runs.
    if changed := [r for r in before.registers if before[r] != after[r] and r != "CR2"]:
        raise SystemExit(f"{place}: {', '.join(changed)} changed")


def main() -> None:
    image, options = parse_arguments(__doc__)
    with boot(image, [*options, "--cpus=1"]) as guest:
        debugger = guest.debugger
        user = debugger.stop_in(3)
        tables = Tables(debugger, user)
        gates = tables.gates(user)
        addresses = sorted(survey(debugger, tables, user))

        for event in EVENTS:
            interrupt(debugger, debugger.stop_in(3), event, gates)
            for address in addresses:
                interrupt(debugger, arrive(debugger, address, user), event, gates)
                if stray := tables.stray_pointers():
                    raise SystemExit(f"{event} at {address:#x}: {stray[0]}")
            print(f"{event}: survived in user mode, and at {len(addresses)} instructions")

        # The page fault's entry pushes a register, and can then deliver no fault.
        debugger.run_for(1)
        arrive(debugger, gates[14], user)
        debugger.step()
        debugger.set_stack_pointer(PAGE)
        if debugger.run_to([gates[8]])["CR3"] != user["CR3"]:
            raise SystemExit("the double fault came on other tables")
        print("double fault: the guest's report follows", flush=True)
        debugger.send("c")
        guest.runner.wait(PATIENCE)
        if b"panic: double fault" not in guest.console.read_bytes():
            raise SystemExit("the double fault was not reported")
        print("double fault: reported")


if __name__ == "__main__":
    main()
