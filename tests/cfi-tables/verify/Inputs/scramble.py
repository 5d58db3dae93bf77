# SPDX-License-Identifier: BSD-2-Clause
"""usage: scramble.py BINARY SCRATCH [ROUNDS]

Overwrites a few seeded bytes of the binary, and requires that verify and report
end in an orderly way. The file that fails is left in SCRATCH.
"""

import random
import subprocess
import sys
from pathlib import Path


def main() -> None:
    original = Path(sys.argv[1]).read_bytes()
    scratch = Path(sys.argv[2])
    for seed in range(int(sys.argv[3]) if len(sys.argv) > 3 else 60):
        chance = random.Random(seed)
        damaged = bytearray(original)
        for _ in range(chance.randint(1, 8)):
            value = chance.choice([0, 0xFF, chance.randrange(256)])
            damaged[chance.randrange(len(damaged))] = value
        scratch.write_bytes(damaged)
        command = ["cfi-tables", *chance.choice([["verify"], ["report", "--json"]]), str(scratch)]
        result = subprocess.run(command, capture_output=True, timeout=60, check=False)
        explained = result.returncode == 1 and b"cfi-tables: error: " in result.stderr
        if result.returncode != 0 and not explained:
            sys.exit(f"seed {seed}: {' '.join(command)} ended with status {result.returncode}")


if __name__ == "__main__":
    main()
