# SPDX-License-Identifier: BSD-2-Clause
"""kruiserd as a user runs it, watching puppets in real time."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack

import pytest
from kruiserd_support import compile_program

pytestmark = pytest.mark.xdist_group("kruiserd-daemon")


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def lines(path):
    """Those that are complete."""
    return path.read_text().split("\n")[:-1] if path.exists() else []


class Host:
    def __init__(self, puppet, directory, stack):
        self.puppet = puppet
        self.directory = directory
        self.stack = stack
        self.log = directory / "events"

    def start(self, *command, **streams):
        process = self.stack.enter_context(subprocess.Popen(command, cwd=self.directory, **streams))
        self.stack.callback(process.kill)
        return process

    def guest(self, file, size=16, low=16):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        return self.start(self.puppet, file, str(size), str(low), **pipes)

    def watch(self, *arguments):
        with (self.directory / "stderr").open("w") as stderr:
            self.daemon = self.start("kruiserd", "-n", "-j", self.log, *arguments, stderr=stderr)

    def script(self, body):
        path = self.directory / "on-alarm"
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def events(self, guest):
        return [event for event in map(json.loads, lines(self.log)) if event["guest"] == guest]

    def expect(self, guest, *names):
        """Wait until these are all of the guest's events, and return the last."""
        wait_for(lambda: len(self.events(guest)) >= len(names))
        events = self.events(guest)
        assert tuple(event["event"] for event in events) == names
        return events[-1]


def order(guest, *orders):
    for line in orders:
        guest.stdin.write(os.fsencode(f"{line}\n"))
        assert guest.stdout.readline() == os.fsencode(f"{line}\n")


@pytest.fixture(scope="module")
def puppet(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("puppet"), "puppet.c")


@pytest.fixture
def host(puppet, tmp_path):
    with ExitStack() as stack:
        yield Host(puppet, tmp_path, stack)


def test_two_guests_and_a_reboot(host):
    host.watch("a=a.mem", "b=b.mem")
    a, b = host.guest("a.mem"), host.guest("b.mem")
    order(a, "boot 2", "add 7 64 malloc-64")
    order(b, "boot 4", "add 7 256 mbuf")
    host.expect("a", "watching")
    host.expect("b", "watching")

    order(a, "overflow 7 2")
    report = host.expect("a", "watching", "overflow")
    assert abs(report.pop("time") - time.time()) < 60
    assert report.pop("round") > 0
    assert report.pop("objects") in (0, 63)
    assert report == {
        "guest": "a",
        "event": "overflow",
        "alarm": True,
        "page": "0x7000",
        "zone": "malloc-64",
        "object": "0xfffff800000070c0",
        "size": 60,
        "offset": 60,
        "bytes": "00 .. .. ..",
        "found_by": "monitor",
        "message": "[00 .. .. ..] after the 60 bytes at 0xfffff800000070c0, zone malloc-64; "
        "found by the monitor",
    }
    assert f"kruiserd: a: overflow: {report['message']}" in lines(host.directory / "stderr")

    order(a, "halt")
    assert not host.expect("a", "watching", "overflow", "halted")["alarm"]
    order(a, "boot 2", "add 7 64 malloc-64", "overflow 7 63")
    again = host.expect("a", "watching", "overflow", "halted", "watching", "overflow")
    assert (again["object"], again["offset"]) == ("0xfffff80000007040", -4)

    host.daemon.terminate()
    assert host.daemon.wait() == 0
    host.expect("b", "watching", "unwatched")


@pytest.mark.parametrize(("name", "size", "low"), [("a", 2816, 2048), ("a:3072", 3584, 3072)])
def test_memory_above_the_hole(host, name, size, low):
    page = (4 << 18) + 20000
    order(host.guest("mem", size, low), "boot 4096", f"add {page} 64 high", f"overflow {page} 0")
    host.watch(f"{name}=mem")
    assert host.expect("a", "watching", "overflow")["page"] == hex(page << 12)


def test_guests_text_stays_text(host):
    program = host.script('printf "%s\\n" "$* $KRUISER_SIZE $KRUISER_ZONE" >>ran; exit 3')
    name = os.fsdecode(b'"\\;$(>x)`>x`%n\x1b\xff')
    order(host.guest("mem"), "boot 2", f"add 7 64 {name}", "overflow 7 0", "overflow 7 1")
    host.watch("-x", program, "a=mem")
    shown = '"\\;$(>x)`>x`%n??'
    assert host.expect("a", "watching", "overflow", "overflow")["zone"] == shown
    wait_for(lambda: len(lines(host.directory / "ran")) == 2)
    wait_for(lambda: "exited with status 3" in (host.directory / "stderr").read_text())
    assert (host.directory / "ran").read_text().count(" overflow 60 ") == 2
    assert all(line.endswith(shown) for line in lines(host.directory / "ran"))
    assert not (host.directory / "x").exists()


def test_slow_command_holds_up_only_its_guest(host):
    program = host.script("echo $1 >>ran; while [ $1 = a -a -f hold ]; do sleep 0.1; done")
    (host.directory / "hold").touch()
    host.stack.callback((host.directory / "hold").unlink)
    order(host.guest("a.mem"), "boot 2", "add 7 8 z", *(f"overflow 7 {i}" for i in range(300)))
    b = host.guest("b.mem")
    host.watch("-x", program, "a=a.mem", "b=b.mem")
    host.expect("a", "watching", *["overflow"] * 300)
    order(b, "boot 2", "add 7 8 z", "overflow 7 0")
    wait_for(lambda: lines(host.directory / "ran") == ["a", "b"])
    assert (host.directory / "stderr").read_text().count("skipping more") == 1


def test_pause_is_no_alarm_and_silence_is(host):
    guest = host.guest("mem")
    order(guest, "boot 2")
    host.watch("-t", "2", "a=mem")
    host.expect("a", "watching")
    guest.send_signal(signal.SIGSTOP)
    assert not host.expect("a", "watching", "stopped")["alarm"]
    guest.send_signal(signal.SIGCONT)
    host.expect("a", "watching", "stopped", "resumed")
    order(guest, "silence")
    assert host.expect("a", "watching", "stopped", "resumed", "silenced")["alarm"]


def test_file_is_truncated_then_replaced(host):
    guest = host.guest("mem")
    order(guest, "boot 2")
    host.watch("a=mem")
    host.expect("a", "watching")
    guest.kill()
    os.truncate(host.directory / "mem", 0)
    assert "cut short" in host.expect("a", "watching", "lost")["message"]

    (host.directory / "mem").unlink()
    order(host.guest("mem", 32, 32), "boot 20", "add 7 64 z", "overflow 7 0")
    host.expect("a", "watching", "lost", "watching", "overflow")
    (host.directory / "mem").unlink()
    host.expect("a", "watching", "lost", "watching", "overflow", "unwatched")


def test_log_is_rotated_and_the_last_round_is_made(host):
    guest = host.guest("mem")
    order(guest, "boot 2", "add 7 64 z", "add 8 64 z", "overflow 8 0")
    host.watch("-i", "3600000", "a=mem")
    host.expect("a", "watching", "overflow")
    host.log.unlink()
    order(guest, "overflow 7 0")
    host.daemon.terminate()
    host.expect("a", "overflow", "unwatched")


def test_fails_in_the_end_if_json_was_not_written(host):
    order(host.guest("mem"), "boot 2")
    host.watch("-j", "/dev/full", "a=mem")
    wait_for(lambda: "No space" in (host.directory / "stderr").read_text())
    host.daemon.terminate()
    assert host.daemon.wait() == 1


def test_waits_for_what_is_not_memory(host):
    os.mkfifo(host.directory / "fifo")
    host.watch("a=fifo", "b=missing")
    expected = [
        "kruiserd: a: fifo: not a regular file; waiting",
        "kruiserd: b: missing: No such file or directory; waiting",
    ]
    wait_for(lambda: lines(host.directory / "stderr") == expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "usage"),
        (["a/b=f"], "expected NAME or NAME=FILE"),
        (["a" * 65 + "=f"], "up to 64"),
        (["a="], "the file is missing"),
        (["a=f", "a=g"], "two guests"),
        (["a:0=f"], "from 1 to 4096"),
        (["a:12"], "before =FILE"),
        (["-i", "-1", "a=f"], "from 0 to 3600000"),
        (["-t", "5s", "a=f"], "from 1 to 3600"),
        (["-x", "echo hello", "a=f"], "a program's path"),
        (["-j", "no/such", "a=f"], "no/such: No such file"),
        ([f"g{i}=f" for i in range(257)], "more than 256 guests"),
    ],
)
def test_refuses(arguments, message, tmp_path):
    command = ["kruiserd", "-n", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert result.returncode != 0
    assert message in result.stderr
