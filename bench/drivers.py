# SPDX-License-Identifier: BSD-2-Clause
"""Counts the instructions of network and disk I/O in guests, each beside the first.

In every image but the first, if_em and nvme move at a 5 ms period. Each image needs the
programs in bench/guest, and those others need kldrerand and a kernel like ADELIE-TEST.
The counts say nothing of cache, TLB or branch predictor costs.
"""

import argparse
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

VM = Path(__file__).resolve().parents[1] / "release/adelie-vm"
DISK = "/dev/diskid/DISK-ADELIE-NVME"
LOADS = {
    "if_em echo": "sh -c 'nc -N 10.0.2.100 7 </tmp/sent >/dev/null'",
    "nvme read": f"dd if={DISK} of=/dev/null bs=4k count=2048 status=none",
    "nvme write": f"dd if=/dev/zero of={DISK} bs=4k count=2048 status=none",
}
ROUNDS = 5


def count(image: Path, moving: bool) -> dict[str, float]:
    script = [
        "kldload -n nvme",
        "dd if=/dev/zero of=/tmp/sent bs=1m count=8 status=none",
        "sync",
        f"until [ -c {DISK} ]; do sleep 1; done",
    ]
    for name, load in LOADS.items():
        module = name.split()[0]
        script += [f"kldrerand enable -p 5 {module}"] * moving
        script += [f"printf '{name}:'; /usr/libexec/adelie/busy {load}"] * ROUNDS
        script += [f"kldrerand disable {module}"] * moving
    options = ["--image", str(image), "--count-instructions", "--device", "nvme"]
    done = subprocess.run(
        [VM, "run", *options, "--", "sh", "-ec", "\n".join(script)], stdout=subprocess.PIPE
    )
    if done.returncode != 0:
        raise SystemExit(f"{image}: the benchmark failed")
    rounds = defaultdict(list)
    for line in done.stdout.decode().splitlines():
        name, instructions = line.split(":")
        rounds[name].append(int(instructions))
    return {name: statistics.median(counts) for name, counts in rounds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="an image with GENERIC")
    parser.add_argument("images", type=Path, nargs="+")
    args = parser.parse_args()
    base = count(args.baseline, moving=False)
    others = [count(image, moving=True) for image in args.images]

    print(f"{'':12}{args.baseline.stem:>12}", *(f"{i.stem:>20}" for i in args.images))
    for name, n in base.items():
        print(f"{name:12}{n:12.0f}", *(f"{o[name]:12.0f}{o[name] / n:8.3f}" for o in others))


if __name__ == "__main__":
    main()
