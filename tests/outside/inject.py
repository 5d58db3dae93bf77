# SPDX-License-Identifier: BSD-2-Clause
"""Interrupts each instruction that a guest's kernel runs on user mode's page tables.

Each gets an NMI and a machine check, and must go on with the same registers and tables. So must
user code, and those handlers' own entries and exits. Then a double fault is forced on those
tables, and must end in the kernel's report.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import permutations, takewhile

from debugger import PAGE, PATIENCE, Cpu, Debugger, boot, parse_arguments
from tables import Tables

# The vector, and the monitor's command. FreeBSD takes this error for a spurious one.
EVENTS = {"NMI": (2, "nmi"), "machine check": (18, "mce 0 1 0xa000000000000001 5 0 0")}
SWAPGS_OR_CR3_LOAD = rb"\x0f\x01\xf8|\x0f\x22[\xd8-\xdf]"
# Those of the workload: #DE, #DB, #BP, #UD, #GP and #PF.
FAULTS = (0, 1, 3, 6, 13, 14)
ROUNDS = 3
DOUBLE_FAULT, PAGE_FAULT, FIRST_INTERRUPT = 8, 14, 32


class Injector:
    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        user = debugger.stop_in(3)
        self.cr3 = user["CR3"]
        self.tables = Tables(debugger, user)
        self.gates = self.tables.gates(user)
        pages = self.tables.text()
        self.text = range(pages[0], pages[-1] + PAGE)
        found = re.finditer(SWAPGS_OR_CR3_LOAD, self.tables.read(self.text))
        self.doors = {*self.gates, *(self.text[match.start()] for match in found)}

    def trace(self, cpu: Cpu) -> Iterator[Cpu]:
        """Yield the state before each of the kernel's instructions on user mode's tables."""
        while True:
            exposed = cpu["CR3"] == self.cr3 and cpu["RIP"] in self.text
            if exposed:
                if held := [r for r in cpu.registers if self.tables.is_secret(cpu[r])]:
                    raise SystemExit(f"at {cpu['RIP']:#x}, {held[0]} is {cpu[held[0]]:#x}")
                yield cpu
            near = exposed or cpu["RIP"] in self.doors
            cpu = self.debugger.step() if near else self.debugger.run_to(self.doors)

    def survey(self) -> list[int]:
        seen: Counter[int] = Counter()
        for cpu in self.trace(self.arrive(*self.gates[FIRST_INTERRUPT:])):
            seen[cpu["RIP"]] += 1
            if all(seen[self.gates[vector]] >= ROUNDS for vector in FAULTS):
                break
        return sorted(seen)

    def arrive(self, *addresses: int) -> Cpu:
        while (cpu := self.debugger.run_to(addresses))["CR3"] != self.cr3:
            self.debugger.step()
        return cpu

    def deliver(self, event: str) -> Cpu:
        vector, command = EVENTS[event]
        self.debugger.monitor(command)
        if (cpu := self.debugger.run_to([self.gates[vector]]))["CR3"] != self.cr3:
            raise SystemExit(f"the {event} came on other tables")
        return cpu

    def await_return(self, before: Cpu, event: str) -> None:
        # The handler may leave through the same instruction, on its own stack.
        while (after := self.debugger.run_to([before["RIP"]]))["RSP"] != before["RSP"]:
            self.debugger.step()
        problems = [f"{r} changed" for r in before.registers if before[r] != after[r]]
        if problems := problems + self.tables.stray_pointers():
            raise SystemExit(f"{event} at {before['RIP']:#x}: {problems[0]}")

    def interrupt(self, before: Cpu, event: str) -> None:
        self.deliver(event)
        self.await_return(before, event)

    def nest(self, outer: str, inner: str) -> int:
        """Interrupt each instruction of an event that itself came in the entry code."""
        start = self.gates[PAGE_FAULT]
        self.arrive(start)
        path = takewhile(lambda cpu: cpu["RIP"] != start, self.trace(self.deliver(outer)))
        addresses = [cpu["RIP"] for cpu in path]
        for address in addresses:
            before = self.arrive(start)
            self.deliver(outer)
            self.interrupt(self.arrive(address), inner)
            self.await_return(before, outer)
        return len(addresses)

    def double_fault(self) -> None:
        """The page fault's entry pushes a register, and can then deliver no fault."""
        self.arrive(self.gates[PAGE_FAULT])
        self.debugger.step()
        self.debugger.set_register("RSP", PAGE)
        if self.debugger.run_to([self.gates[DOUBLE_FAULT]])["CR3"] != self.cr3:
            raise SystemExit("the double fault came on other tables")
        self.debugger.resume()


def main() -> None:
    image, options = parse_arguments(__doc__)
    # By the host's clock, a guest that is stopped so often would run only its timer's handler.
    with boot(image, [*options, "--count-instructions"]) as guest:
        injector = Injector(guest.debugger)
        addresses = injector.survey()
        for event in EVENTS:
            injector.interrupt(guest.debugger.stop_in(3), event)
            for address in addresses:
                injector.interrupt(injector.arrive(address), event)
            print(f"{event}: survived in user mode, and at {len(addresses)} instructions")
        for outer, inner in permutations(EVENTS):
            print(f"{inner} within {outer}: survived at {injector.nest(outer, inner)} instructions")

        print("double fault: the guest's report follows", flush=True)
        injector.double_fault()
        guest.runner.wait(PATIENCE)
        if b"panic: double fault" not in guest.console.read_bytes():
            raise SystemExit("the double fault was not reported")
        print("double fault: reported")


if __name__ == "__main__":
    main()
