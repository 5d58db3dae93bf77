# SPDX-License-Identifier: BSD-2-Clause
"""'adelie-vm run' against mock hypervisors."""

import io
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from adelie_vm.job import START_MARK
from adelie_vm.run import Output
from vm_support import FAILED, PROGRAM, Host, assert_refused


def assert_hypervisor_gone(host: Host) -> None:
    with pytest.raises(ProcessLookupError):
        os.kill(int((host.directory / "pid").read_text()), 0)


@pytest.mark.parametrize("backend", ["qemu", "bhyve"])
@pytest.mark.parametrize("status", [0, 3])
def test_streams_and_status_are_the_commands(host: Host, backend: str, status: int) -> None:
    before = host.image.stat().st_mtime_ns
    result = host.run("--", "sh", "-c", f"echo out; echo err >&2; exit {status}", backend=backend)
    assert (result.returncode, result.stdout, result.stderr) == (status, b"out\n", b"err\n")
    assert host.image.stat().st_mtime_ns == before


def test_guest_merges_streams_that_lead_to_one_place(host: Host) -> None:
    command: list[str | Path] = [sys.executable, PROGRAM, *host.arguments(), "--", "true"]
    for stderr, expected in ((subprocess.STDOUT, "1"), (subprocess.PIPE, "0")):
        subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, check=True)
        assert f"merge_streams={expected}\n" in (host.directory / "command").read_text()


def test_arguments_stay_text(host: Host) -> None:
    words = ["a b", "", "it's", '"', "$(echo x)", "`echo x`", "; echo x", "*", "\\", "a\nb"]
    words += ["--", "--cpus", "é", os.fsdecode(b"\xff")]
    result = host.run("--", "printf", "<%s>", *words)
    assert result.stdout == os.fsencode("".join(f"<{word}>" for word in words))


def test_long_binary_output_is_whole(host: Host) -> None:
    data = random.Random(0).randbytes(1 << 20) + START_MARK
    (host.directory / "data").write_bytes(data)
    assert host.run("--", "cat", "data").stdout == data


def test_start_mark_may_arrive_in_pieces() -> None:
    stream = io.BytesIO()
    output = Output(stream)
    for byte in b"firmware" + START_MARK + b"text":
        output.write(bytes([byte]))
    assert stream.getvalue() == b"text"


def test_tunables_reach_the_loader_quoted(host: Host) -> None:
    settings = ["if_em_load=YES", "a.b=x=y #z", "c=${d}\\", "e="]
    assert host.run(*(f"--set={s}" for s in settings), "--", "true").returncode == 0
    assert (host.directory / "tunables").read_text().splitlines() == [
        'if_em_load="YES"',
        'a.b="x=y #z"',
        r'c="\${d}\\"',
        'e=""',
    ]


def test_panic_shows_the_consoles_end(host: Host, monkeypatch: pytest.MonkeyPatch) -> None:
    text = "".join(f"line {n}\r\n" for n in range(100)) + "panic: page fault\r\n\x1b[2J#0 trap\r\n"
    monkeypatch.setenv("MOCK_CONSOLE", text)
    log = host.directory / "console"
    result = host.run("--console", log, "--", "true")
    assert (result.returncode, result.stdout) == (FAILED, b"")
    assert result.stderr.endswith(
        b"line 99\npanic: page fault\n#0 trap\nadelie-vm: the guest panicked: page fault\n"
    )
    assert b"line 0\n" not in result.stderr
    assert log.read_bytes().endswith(text.encode())


def test_reset_is_not_success(host: Host, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MOCK_CONSOLE", "Rebooting...\r\n")
    result = host.run("--", "true")
    assert result.returncode == FAILED
    assert result.stderr.endswith(b"status 0 before the command finished\n")


@pytest.mark.parametrize(
    ("console", "timeout", "status", "message"),
    [
        ("Starting\r\n", "3", 124, b"Starting\nadelie-vm: timed out after 3 s\n"),
        ("\r\nOK ", "60", FAILED, b"stopped at the boot loader's prompt\n"),
        ("\r\nmountroot> ", "60", FAILED, b"stopped at the mountroot prompt\n"),
        ("Press any key to enter the Boot Manager Menu.\r\n", "60", FAILED, b"nothing to boot\n"),
        ("panic: oops\r\ndb> ", "60", FAILED, b"the guest panicked: oops\n"),
    ],
)
def test_stuck_guest_is_stopped(
    host: Host,
    monkeypatch: pytest.MonkeyPatch,
    console: str,
    timeout: str,
    status: int,
    message: bytes,
) -> None:
    monkeypatch.setenv("MOCK_CONSOLE", console)
    monkeypatch.setenv("MOCK_HANG", "1")
    result = host.run("--timeout", timeout, "--", "true")
    assert result.returncode == status
    assert result.stderr.endswith(message)
    assert_hypervisor_gone(host)


def test_signal_cleans_up(host: Host, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MOCK_CONSOLE", "up")
    monkeypatch.setenv("MOCK_HANG", "1")
    log = host.directory / "console"
    log.touch()
    options: list[str | Path] = ["--timeout", "60", "--console", log, "--", "true"]
    with subprocess.Popen([sys.executable, PROGRAM, *host.arguments(), *options]) as runner:
        while runner.poll() is None and not log.read_bytes():
            time.sleep(0.05)
        runner.terminate()
    assert runner.returncode == 128 + signal.SIGTERM
    assert not list(host.scratch.iterdir())
    assert_hypervisor_gone(host)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--cpus=0", "'0' is not a positive whole number"),
        ("--timeout=soon", "'soon' is not a positive whole number"),
        ("--set=name", "expected TUNABLE=VALUE"),
        ("--set=a b=1", "expected TUNABLE=VALUE"),
        ("--set=exec=boot", "expected TUNABLE=VALUE"),
        ('--set=a=b"c', "cannot hold a double quote"),
        ("--set=a=b\nc=d", "control character"),
        ("--image=absent.img", "absent.img: No such file or directory"),
        (f"--image={PROGRAM}", "not a disk image"),
        ("--firmware=absent.fd", "no such firmware; install ovmf"),
    ],
)
def test_bad_option(host: Host, option: str, message: str) -> None:
    assert_refused(host.run(option, "--", "true"), message)
    assert not host.calls()


def test_no_command(host: Host) -> None:
    assert_refused(host.run("--"), "required: COMMAND")


def test_truncated_image(host: Host) -> None:
    os.truncate(host.image, host.image.stat().st_size // 2)
    assert_refused(host.run("--", "true"), "truncated")


def test_console_log_spares_the_image(host: Host) -> None:
    assert_refused(host.run("--console", host.image, "--", "true"), "would overwrite the image")
    assert host.image.stat().st_size > 0
