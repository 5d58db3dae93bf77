# SPDX-License-Identifier: BSD-2-Clause
"""usage: damage.py INPUT OUTPUT PATTERN REPLACEMENT

Copies a binary, with the one run of bytes that matches a regular expression replaced.
"""

import re
import sys
from pathlib import Path


def main() -> None:
    source, output, pattern, replacement = sys.argv[1:]
    original = Path(source).read_bytes()
    damaged, count = re.subn(
        pattern.encode(), bytes.fromhex(replacement), original, flags=re.DOTALL
    )
    if count != 1 or len(damaged) != len(original):
        sys.exit(f"{source}: {count} matches; need one, as long as its replacement")
    Path(output).write_bytes(damaged)


if __name__ == "__main__":
    main()
