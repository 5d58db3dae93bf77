# SPDX-License-Identifier: BSD-2-Clause
"""Measures what Kruiser costs a guest: memory after boot, then instructions.

Each image needs the programs in bench/guest, and bench/heap built for its kernel. The counts
say nothing of cache, TLB or branch predictor costs.
"""

import argparse
from pathlib import Path

from guests import PROGRAMS, counts

JOB = f"""
echo heap-KiB $(($(sysctl -n vm.uma_kmem_total) / 1024))
{PROGRAMS}/web 100
printf "web-10000-requests "
{PROGRAMS}/meter instructions {PROGRAMS}/web 1000
kldload heap_bench
sysctl -n debug.heap_bench
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="an image whose kernel has KRUISER")
    parser.add_argument(
        "--baseline",
        type=Path,
        help="one whose kernel lacks it (default: the same, with security.kruiser.enabled=0)",
    )
    args = parser.parse_args()
    base = counts(args.baseline or args.image, JOB, "--set", "security.kruiser.enabled=0")
    watched = counts(args.image, JOB)

    print(f"{'':24}{'without':>12}{'with':>12}")
    for name, n in base.items():
        print(f"{name:24}{n:12}{watched[name]:12}{watched[name] / n:8.3f}")


if __name__ == "__main__":
    main()
