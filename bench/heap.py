# SPDX-License-Identifier: BSD-2-Clause
"""Measures what Kruiser costs a guest: memory after boot, then instructions.

Each image needs the programs in bench/guest, and bench/heap built for its kernel. The counts
say nothing of cache, TLB or branch predictor costs.
"""

import argparse
import subprocess
from pathlib import Path

VM = Path(__file__).resolve().parents[1] / "release/adelie-vm"
JOB = """set -e
echo heap-KiB $(($(sysctl -n vm.uma_kmem_total) / 1024))
/usr/libexec/adelie/web
kldload heap_bench
sysctl -n debug.heap_bench
"""


def measure(image: Path, *options: str) -> dict[str, int]:
    command = [str(VM), "run", "--image", str(image), "--count-instructions", *options]
    done = subprocess.run([*command, "--", "sh", "-c", JOB], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{image}: the benchmark failed")
    return {name: int(n) for name, n in map(str.split, done.stdout.strip().splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="an image whose kernel has KRUISER")
    parser.add_argument(
        "--baseline",
        type=Path,
        help="one whose kernel lacks it (default: the same, with security.kruiser.enabled=0)",
    )
    args = parser.parse_args()
    base = measure(args.baseline or args.image, "--set", "security.kruiser.enabled=0")
    watched = measure(args.image)

    print(f"{'':24}{'without':>10}{'with':>10}")
    for name, n in base.items():
        print(f"{name:24}{n:10}{watched[name]:10}{watched[name] / n:8.3f}")


if __name__ == "__main__":
    main()
