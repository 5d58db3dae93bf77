# SPDX-License-Identifier: BSD-2-Clause
"""The command line of adelie-vm, its diagnostics and its exit statuses."""

import argparse
import os
import signal
import sys
from pathlib import Path
from types import FrameType
from typing import NoReturn

from . import image, release, run
from .host import Error
from .job import Job
from .machine import DEVICES, Hardware
from .monitor import Alarm

# As with timeout(1) and env(1), out of the way of the command's own statuses.
ALARMED = 123
TIMED_OUT = 124
FAILED = 125
SIGNALLED = 128


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(message)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def add_image_options(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--world",
        type=Path,
        required=True,
        metavar="DIR",
        help="the DESTDIR of installworld and distribution",
    )
    add(
        "--kernel",
        type=Path,
        required=True,
        metavar="DIR",
        help="the DESTDIR of installkernel, or a kernel's directory",
    )
    add(
        "--add",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a tree to lay over the root; may be repeated",
    )
    add(
        "-o",
        dest="output",
        type=Path,
        required=True,
        metavar="IMAGE",
        help="the disk image to write",
    )


def add_run_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--image", type=Path, required=True, help="the disk; it is not changed")
    add("--cpus", type=positive, metavar="N", help="default: 2, or 1 to count instructions")
    add("--memory", type=positive, default=2048, metavar="MIB", help="default: %(default)s")
    add(
        "--set",
        action="append",
        default=[],
        metavar="TUNABLE=VALUE",
        help="a line for loader.conf; may be repeated",
    )
    add(
        "--device",
        action="append",
        default=[],
        choices=DEVICES,
        help="add an empty disk, or a second network card; may be repeated",
    )
    add(
        "--count-instructions",
        action="store_true",
        help="make the guest's TSC count instructions (QEMU only)",
    )
    add(
        "--timeout",
        type=positive,
        default=3600,
        metavar="S",
        help="for the boot and the command together; default: %(default)s",
    )
    add(
        "--console",
        type=Path,
        default=Path(os.devnull),
        metavar="FILE",
        help="keep the console's output",
    )
    add("--monitor", action="store_true", help="watch the kernel's heap with kruiserd(8)")
    add("--monitor-log", type=Path, metavar="FILE", help="the same, and keep its events as JSON")
    add(
        "--backend",
        choices=run.BACKENDS,
        default="bhyve" if sys.platform.startswith("freebsd") else "qemu",
        help="default: %(default)s",
    )
    add(
        "--cpu-feature",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a property of the CPU, such as la57=on (QEMU only); may be repeated",
    )
    add(
        "--debug-socket",
        type=Path,
        metavar="FILE",
        help="serve gdb's remote protocol on this local socket (QEMU only)",
    )
    add("--firmware", type=Path, metavar="FILE", help="the UEFI firmware")
    add("command", nargs="+", metavar="COMMAND", help="a program and its arguments, after --")


def dispatch() -> int:
    parser = Parser(prog="adelie-vm", description="Build and run FreeBSD guests.")
    actions = parser.add_subparsers(dest="action", required=True)
    add_image_options(actions.add_parser("image", help="build a disk image for tests"))
    for_people = actions.add_parser("release", help="build a disk image to keep and log in to")
    add_image_options(for_people)
    for_people.add_argument(
        "--ssh-keys",
        type=Path,
        metavar="FILE",
        help="root's authorized_keys; without it, the first boot asks for a password",
    )
    add_run_options(actions.add_parser("run", help="run a command in a guest"))

    # argparse would also swallow a "--" among the command's own arguments.
    words = sys.argv[1:]
    split = words.index("--") + 2 if "--" in words else len(words)
    args = parser.parse_args(words[:split])

    if args.action == "image":
        image.build(args.world, args.kernel, args.add, args.output)
        return 0
    if args.action == "release":
        release.build(args.world, args.kernel, args.add, args.ssh_keys, args.output)
        return 0
    # QEMU would remove whatever is there.
    if args.debug_socket and args.debug_socket.exists() and not args.debug_socket.is_socket():
        raise Error(f"{args.debug_socket}: exists, and is not a socket; name another file")
    one_place = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    job = Job(args.command + words[split:], args.set, merge_streams=one_place)
    cpus = args.cpus or (1 if args.count_instructions else 2)
    devices = frozenset(args.device)
    hardware = Hardware(
        cpus,
        args.memory,
        args.count_instructions,
        args.firmware,
        devices,
        cpu_features=tuple(args.cpu_feature),
        debug_socket=args.debug_socket,
        monitored=args.monitor or args.monitor_log is not None,
    )
    return run.run(
        args.image, job, args.backend, hardware, args.timeout, args.console, args.monitor_log
    )


def unwind(number: int, _frame: FrameType | None) -> NoReturn:
    """Leave by an exception, so that the guest and its disk are cleaned up."""
    sys.exit(SIGNALLED + number)


def main() -> int:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, unwind)
    try:
        return dispatch()
    except run.GuestFailure as failure:
        print(*failure.console_end, f"adelie-vm: {failure}", sep="\n", file=sys.stderr)
        return TIMED_OUT if isinstance(failure, run.Timeout) else FAILED
    except Error as error:
        print(f"adelie-vm: {error}", file=sys.stderr)
        return ALARMED if isinstance(error, Alarm) else FAILED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"adelie-vm: {place}{error.strerror or error}", file=sys.stderr)
    return FAILED
