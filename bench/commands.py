# SPDX-License-Identifier: BSD-2-Clause
"""Times each of Adelie's commands on a small input and a large one.

The inputs are generated here, but for a kernel and an image, whose rows need the options below.
Figures are processor time, the median of the runs, and the most memory that one process took.
"""

import argparse
import contextlib
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from guests import PROGRAMS, VM, measure

TOP = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("BUILD", TOP / "build")).resolve() / "bin"
TOOL = BIN / "cfi-tables"
HANDLERS = 40  # in each file of a program

Command = Sequence[str | Path]


def finish(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Seconds and MiB, for it and its children."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{process.args!r:.200} exited with {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def show(name: str, given: str, samples: list[tuple[float, float]]) -> None:
    seconds, memory = zip(*samples, strict=True)
    spread = f" ±{(max(seconds) - min(seconds)) / 2:.2f}" if len(seconds) > 1 else ""
    print(f"| {name} | {given} | {statistics.median(seconds):.2f}{spread} s ", end="")
    print(f"| {max(memory):,.0f} MiB |", flush=True)


def clock(name: str, given: str, command: Command, runs: int) -> None:
    processes = (subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(runs))
    show(name, given, list(map(finish, processes)))


def source(unit: int, units: int) -> str:
    """Handlers in a table of their file's own, which call each other and other files'."""
    choose = random.Random(unit)
    lines = [
        "struct job { int (*done)(struct job *, int); int left; };",
        f"struct ops{unit} {{ int (*run)(struct job *, int); }};",
        *(f"int enter{other}(struct job *, int);" for other in range(units)),
        f"static struct ops{unit} table[{HANDLERS}];",
    ]
    for n in range(HANDLERS):
        peer, other = choose.randrange(n + 1), choose.randrange(units)
        lines += [
            f"static int handle{n}(struct job *job, int x) {{",
            f"  if (--job->left < 0) return x ^ {n};",
            f"  if (x % 7 == {n % 7}) job->done = handle{peer};",
            f"  x = table[(unsigned)x % {HANDLERS}].run(job, x * {2 * n + 3} % 1009);",
            f"  return x & 1 ? job->done(job, x) : enter{other}(job, x + 1); }}",
        ]
    members = ", ".join(f"{{ handle{n} }}" for n in range(HANDLERS))
    lines += [f"static struct ops{unit} table[] = {{ {members} }};"]
    lines += [
        f"int enter{unit}(struct job *j, int x) {{ return table[x % {HANDLERS}].run(j, x); }}"
    ]
    if unit == 0:
        lines += ["int main(void) { struct job j = { handle0, 500 }; return enter0(&j, 1) < 0; }"]
    return "\n".join(lines) + "\n"


def readers(binary: Path, given: str, flow: Sequence[str], runs: int) -> None:
    clock("report", given, [TOOL, "report", binary], runs)
    clock("explain", given, [TOOL, "explain", binary, *flow], runs)
    clock("verify", given, [TOOL, "verify", binary], runs)


def program(units: int, runs: int) -> None:
    given = f"{units * HANDLERS:,} functions"
    sources = [Path(f"unit{unit}.c") for unit in range(units)]
    for unit, path in enumerate(sources):
        path.write_text(source(unit, units))
    objects = [path.with_suffix(".o") for path in sources]
    compilers: dict[str, Command] = {"clang": ["clang-19"], "cc": [TOOL, "cc"]}
    for name, cc in compilers.items():
        clock(f"{name}, compiling", given, [*cc, "-O2", "-g", "-c", *sources], runs)
        clock(f"{name}, linking", given, [*cc, "-fuse-ld=lld", *objects, "-o", "program"], runs)
        finish(subprocess.Popen("./program"))
    readers(Path("program"), given, ["enter0", "handle1"], runs)


def image(files: int, runs: int) -> None:
    world = Path(f"world{files}")
    needed = "boot/loader.efi boot/kernel/kernel sbin/init etc/rc etc/master.passwd etc/group"
    for name in [*needed.split(), *(f"usr/{n // 100}/{n}" for n in range(files))]:
        (world / name).parent.mkdir(parents=True, exist_ok=True)
        (world / name).write_bytes(b"#" * 5000)
    (world / "etc/master.passwd").write_text("root::0:0::0:0::/root:\n")
    (world / "etc/group").write_text("wheel:*:0:root\n")
    trees = [f"--world={world}", f"--kernel={world}/boot/kernel"]
    clock("adelie-vm image", f"{files:,} files", [VM, "image", *trees, "-o", "image"], runs)


def daemon(mebibytes: int, pages: int, runs: int) -> None:
    """Three seconds of kruiserd, with finding the kernel, beside the tests' stand-in for one."""
    orders = "boot 4\n" + "".join(f"add {16384 + 3 * n} 256 zone\n" for n in range(pages))
    memory, samples = f"memory{mebibytes}", []
    command = ["./puppet", memory, str(mebibytes), str(mebibytes)]
    with (
        open("echo", "wb") as echo,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=echo) as puppet,
    ):
        assert puppet.stdin
        puppet.stdin.write(orders.encode())
        puppet.stdin.flush()
        while Path("echo").stat().st_size < len(orders) and puppet.poll() is None:
            time.sleep(0.1)
        for _ in range(runs):
            Path("events").write_text("")
            watch: Command = [BIN / "kruiserd", "-n", "-jevents", f"g={memory}"]
            process = subprocess.Popen(watch, stderr=subprocess.DEVNULL)
            time.sleep(3)
            process.terminate()
            samples.append(finish(process))
            if "watching" not in Path("events").read_text():
                raise SystemExit("kruiserd did not find the kernel in time")
    show("kruiserd, for 3 s", f"{pages:,} pages in {mebibytes:,} MiB", samples)


def guest(disk: Path, modules: list[str]) -> None:
    """kldrerand runs only in a guest, so it is counted in instructions."""
    # The first run reads its files from the disk.
    script = ["kldrerand status >/dev/null"]
    for loaded in (modules[:1], modules):
        script += [f"kldload -n {' '.join(loaded)}"]
        for action in ("enable -a", "status", "disable -a"):
            script += [f"printf '{action.split()[0]}/{len(loaded)} '"]
            script += [f"{PROGRAMS}/meter instructions kldrerand {action}"]
    options = ("--backend=qemu", "--count-instructions")
    for name, ((count, _), *_) in measure(disk, "\n".join(script), *options).items():
        action, number = name.split("/")
        print(f"| kldrerand {action} | modules: {number} | {count / 1e6:.1f} M instructions | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--runs", type=int, default=3, help="default: %(default)s")
    add("--kernel", type=Path, help="a kernel.full, for report, explain and verify")
    add("--image", type=Path, help="with RERAND and bench/guest, for adelie-vm run and kldrerand")
    add("--modules", nargs="+", default=["if_em"], help="to load there: the first, and then all")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    for path in filter(None, (args.kernel, args.image, TOOL)):
        if not path.is_file():
            parser.error(f"{path}: no such file")
    kernel, disk = (path and path.resolve() for path in (args.kernel, args.image))

    print("| command | input | processor time | memory |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for units in (1, 100):
            program(units, args.runs)
        if kernel:
            readers(kernel, "a kernel", ["fileops.fo_ioctl", "vn_ioctl"], args.runs)
        for files in (100, 20000):
            image(files, args.runs)
        includes = [f"-I{TOP}/sys", f"-I{TOP}/usr.sbin/kruiserd"]
        puppet = TOP / "tests/kruiserd/puppet.c"
        finish(subprocess.Popen(["clang-19", "-O1", *includes, puppet, "-o", "puppet"]))
        for mebibytes, pages in ((256, 1000), (2048, 50000)):
            daemon(mebibytes, pages, args.runs)
        if disk:
            clock("adelie-vm run", "true", [VM, "run", f"--image={disk}", "--cpus=1", "true"], 1)
            guest(disk, args.modules)


if __name__ == "__main__":
    main()
