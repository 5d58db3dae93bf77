# SPDX-License-Identifier: BSD-2-Clause
"""Suspends a guest to RAM and wakes it. User code must go on, on tables that map the same."""

import time
from contextlib import suppress

from debugger import PATIENCE, WORKLOAD, boot, parse_arguments
from tables import Tables

SCRIPT = f"{WORKLOAD} & sleep 10; acpiconf -s 3; wait"
SAMPLES = 20


def main() -> None:
    with boot(*parse_arguments(__doc__), SCRIPT) as guest:
        debugger = guest.debugger
        before = Tables(debugger, debugger.stop_in(3))
        deadline = time.monotonic() + PATIENCE
        debugger.connection.settimeout(5)
        # A suspended guest is not running, and so does not answer a request to stop.
        with suppress(TimeoutError):
            while time.monotonic() < deadline:
                debugger.run_for(1)
        debugger.connection.settimeout(PATIENCE)
        if "suspended" not in debugger.monitor("info status"):
            raise SystemExit("the guest did not suspend")
        debugger.monitor("system_wakeup")
        debugger.interrupt()

        for _ in range(SAMPLES):
            after = Tables(debugger, debugger.stop_in(3))
            if after.pages != before.pages or after.stray_pointers():
                raise SystemExit("user mode's tables have changed")
        print("user code runs again, on tables that map the same")


if __name__ == "__main__":
    main()
