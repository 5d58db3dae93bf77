# SPDX-License-Identifier: BSD-2-Clause
"""Prints how many tests passed and how many failed in a directory of JUnit files."""

import sys
from pathlib import Path
from xml.etree import ElementTree


def main() -> None:
    passed = failed = 0
    for path in Path(sys.argv[1]).glob("*.xml"):
        for case in ElementTree.parse(path).iter("testcase"):
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                failed += 1
            elif "skipped" not in outcomes:
                passed += 1
    print(passed, failed)


if __name__ == "__main__":
    main()
