# SPDX-License-Identifier: BSD-2-Clause
"""Makes a violation of CFI_STATE where the kernel has the least to report it with.

An NMI, and then a machine check, comes on user mode's page tables and with the user's %gs. Its
exit is made to misread its record. With enforcement off, the kernel must report that and go on.
"""

from debugger import boot, parse_arguments
from inject import EVENTS, PAGE_FAULT, Injector

# In __cfi_resume_with: movq 0x30(%rsp), %rsi; cmpq %rsi, %rdi
COMPARISON = bytes.fromhex("488b742430 4839f7")


def main() -> None:
    image, options = parse_arguments(__doc__)
    with boot(image, [*options, "--set=security.cfi.enforce=0"]) as guest:
        debugger = guest.debugger
        injector = Injector(debugger)
        if (at := injector.tables.read(injector.text).find(COMPARISON)) < 0:
            raise SystemExit(f"{image}: the kernel has no 'options CFI_STATE'")
        # The kernel logs each site once.
        for count, event in enumerate(EVENTS, 1):
            before = injector.arrive(injector.gates[PAGE_FAULT])
            injector.deliver(event)
            if debugger.run_to([injector.text[at]])["RDI"] != before["RIP"]:
                raise SystemExit(f"another exit came before that of the {event}")
            debugger.set_register("RDI", before["RIP"] + count)
            injector.await_return(before, event)
            debugger.stop_in(3)
            if guest.console.read_bytes().count(b"cfi: return to the interrupted code") != count:
                raise SystemExit(f"the violation in the {event} was not reported")
            print(f"{event}: reported, and survived")


if __name__ == "__main__":
    main()
