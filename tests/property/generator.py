# SPDX-License-Identifier: BSD-2-Clause
"""Writes C programs that carry function pointers along chains of the kinds in kinds.txt.

Chain n carries target<n> from a source, through steps, to a call. Its twin carries decoy<n>, of
the same type, the same way but through places of its own. `program N SKEW` runs both, and adds
SKEW to the pointer just before chain N's call.
"""

import itertools
import random
import re
from dataclasses import dataclass
from pathlib import Path

CARRIERS = ("fn", "other_fn", "pointer", "uintptr_t")
FILES = 4
HEADER = """\
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
typedef int (*fn)(int);
typedef void (*other_fn)(char *, long);
typedef void *pointer;
extern int one;
"""


@dataclass(frozen=True)
class Kind:
    name: str
    source: bool
    shared: bool
    untyped: bool
    parts: tuple[str, ...]


@dataclass(frozen=True)
class Link:
    kind: Kind
    carrier: str

    def __str__(self):
        return f"{self.kind.name}<{self.carrier}>"


def read_kinds():
    text = Path(__file__).with_name("kinds.txt").read_text()
    for block in re.split(r"^= ", text, flags=re.M)[1:]:
        title, body = block.split("\n", 1)
        name, *flags = title.split()
        parts = tuple(re.split(r"^-\n", body, flags=re.M))
        yield Kind(name, "source" in flags, "shared" in flags, "untyped" in flags, parts)


KINDS = list(read_kinds())
SOURCES = [kind for kind in KINDS if kind.source]
STEPS = [kind for kind in KINDS if not kind.source]


def shortest_chains(carrier):
    """One chain for each kind, so that a failure names it."""
    start = Link(SOURCES[0], "fn")
    return [[Link(k, carrier)] if k.source else [start, Link(k, carrier)] for k in KINDS]


def random_chains(rng: random.Random, count):
    def chain():
        kinds = [rng.choice(SOURCES), *rng.choices(STEPS, k=rng.randint(2, 6))]
        return [Link(kind, rng.choice(CARRIERS)) for kind in kinds]

    return [chain() for _ in range(count)]


def write_program(chains, rng: random.Random, directory: Path):
    """Returns the C files. The program exits with 0 if each call reached its own target."""
    header, files, cases = [HEADER], [[] for _ in range(FILES)], []
    numbers = itertools.count()

    def carry(target, value, chain):
        header.append(f"int {target}(int);\n")
        rng.choice(files).append(f"int {target}(int x) {{ return x + {value}; }}\n")
        expression = ""
        for link in chain:
            number = str(next(numbers))
            signature = f"T move@({'void' if link.kind.source else 'T'});\n"
            declarations, first, second = link.kind.parts
            for place, text in (
                (header, declarations + signature),
                (rng.choice(files), first),
                (rng.choice(files), second),
            ):
                text = re.sub(r"\bT\b", link.carrier, text)
                place.append(text.replace("TARGET", target).replace("@", number))
            expression = f"move{number}({expression and f'({link.carrier}){expression}'})"
        header.append(f"int call_{target}(long);\n")
        rng.choice(files).append(
            f"int call_{target}(long skew) "
            f"{{ return ((fn)((uintptr_t){expression} + skew))(-{value}); }}\n"
        )

    for n, chain in enumerate(chains):
        carry(f"target{n}", 2 * n + 1, chain)
        carry(f"decoy{n}", 2 * n + 2, [link for link in chain if not link.kind.shared])
        cases.append(f"case {n}: return call_decoy{n}(0) || call_target{n}(atol(argv[2]));\n")
    files[0].append(
        "int one = 1;\nint main(int argc, char **argv) {\n"
        f"switch (atoi(argv[1])) {{\n{''.join(cases)}}}\nreturn 2;\n}}\n"
    )

    (directory / "program.h").write_text("".join(header))
    paths = [directory / f"unit{n}.c" for n in range(FILES)]
    for path, pieces in zip(paths, files, strict=True):
        path.write_text('#include "program.h"\n' + "".join(pieces))
    return paths
