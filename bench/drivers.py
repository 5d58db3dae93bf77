# SPDX-License-Identifier: BSD-2-Clause
"""Counts what moving adds to a null ioctl and to network and disk I/O, in one boot per image.

Every image needs the programs in bench/guest and the modules in bench/null. All but the first
also need kldrerand, and if_em and nvme as modules. Ticks and moves only ever add to an
operation, so its count is the lower quartile of many, shown with the way to the upper one.
The moves of a 5 ms period are then added as their share of a CPU that is always busy.
The counts say nothing of cache, TLB or branch predictor costs.
"""

import argparse
from pathlib import Path

from guests import PROGRAMS, Samples, measure

DISK = "/dev/diskid/DISK-ADELIE-NVME"
ECHO = "10.0.2.100"
PERIOD = 5_000_000
IOCTLS = {"pinned": "pinned", "wrappers": "wrappers", "full": "stacks and keys"}
LOADS = [
    ("if_em", "echo", 65536, ECHO),
    ("nvme", "read", 4096, DISK),
    ("nvme", "write", 4096, DISK),
    ("nvme", "read", 131072, DISK),
]
MODULES = sorted({module for module, *_ in LOADS})


def script(moving: bool) -> str:
    """Each line of its output is a name, and then numbers."""

    def io(module: str, load: str, size: int, place: str) -> str:
        command = f"printf {module}-{load}-{size}; {PROGRAMS}/io {load} {size} {place}"
        return command + f" {module} $(pgrep -Sx rerand)" * moving

    lines = ["[ -c /dev/nvme0 ] || kldload nvme"]
    for kind in IOCTLS if moving else ["pinned"]:
        lines += [f"kldload null_{kind}"]
        lines += [f"kldrerand enable null_{kind}"] * (kind != "pinned")
        lines += [f"printf {kind}-; {PROGRAMS}/syscalls -i /dev/nullioctl"]
        lines += [f"kldunload null_{kind}"]
    lines += [f"until [ -c {DISK} ]; do sleep 1; done", *(io(*load) for load in LOADS)]
    if moving:
        lines += [io(module, "sleep", 200, "/dev/null") for module in MODULES]
        lines += [f"{PROGRAMS}/moves {' '.join(MODULES)}"]
    return "\n".join(lines)


def count(image: Path, moving: bool) -> Samples:
    return measure(image, script(moving), "--count-instructions", "--device=nvme")


def spread(quartiles: list[float]) -> str:
    low, _, high = quartiles
    return f"{low:9.0f}{high / low - 1:+6.1%}"


def report(stock_run: Samples, run: Samples) -> None:
    base, counts = ({name: rows[0] for name, rows in r.items()} for r in (stock_run, run))
    (stock,), (pinned,) = base["pinned-ioctl"], counts["pinned-ioctl"]
    print(f"{'null ioctl':20}{'count':>8}{'over baseline':>15}{'over pinned':>13}")
    print(f"{'baseline':20}{stock:8.0f}")
    for kind, name in IOCTLS.items():
        (n,) = counts[f"{kind}-ioctl"]
        print(f"{name:20}{n:8.0f}{n / stock - 1:+15.1%}{n / pinned - 1:+13.1%}")

    print(f"\n{'':20}{'baseline':>15}{'still':>15}{'moving':>15}{'calls':>7}{'a move':>8}", end="")
    print(f"{'over baseline':>15}{'over still':>12}")
    for module, load, size, _ in LOADS:
        name = f"{module}-{load}-{size}"
        row = counts[name]
        still, moving, (calls, mover) = row[:3], row[3:6], row[6:]
        # An idle move was counted whole, with its interrupt; a load adds only to the mover's part.
        move = counts[module][0] + mover - counts[f"{module}-sleep-200"][-1]
        total = moving[0] / (1 - move / PERIOD)
        print(f"{name:20}{spread(base[name])}{spread(still)}{spread(moving)}", end="")
        print(f"{calls:7.1f}{move:8.0f}{total / base[name][0] - 1:+15.2%}", end="")
        print(f"{total / still[0] - 1:+12.2%}")
    for module in MODULES:
        print(f"{module + ' idle':72}{counts[module][0]:8.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="an image with GENERIC")
    parser.add_argument("images", type=Path, nargs="+", help="images with options RERAND")
    args = parser.parse_args()
    base = count(args.baseline, moving=False)
    for image in args.images:
        print(f"\n{image}", flush=True)
        report(base, count(image, moving=True))


if __name__ == "__main__":
    main()
