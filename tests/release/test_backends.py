# SPDX-License-Identifier: BSD-2-Clause
"""The command lines given to QEMU, bhyve and FreeBSD's network tools."""

import os
import re
import subprocess
from itertools import pairwise

import pytest
from adelie_vm import bhyve
from adelie_vm.host import Error
from adelie_vm.machine import Hardware, Ports
from vm_support import Host, assert_refused


def values(command: list[str], option: str) -> list[str]:
    return [value for name, value in pairwise(command) if name == option]


def test_qemu_has_an_e1000_that_reaches_only_the_echo_service(host: Host) -> None:
    assert host.run("--cpus", "3", "--memory", "512", "--", "true").returncode == 0
    (command,) = host.calls()
    assert values(command, "-netdev") == [
        "user,id=net,restrict=on,ipv6=off,guestfwd=tcp:10.0.2.100:7-cmd:cat"
    ]
    assert "e1000,netdev=net,romfile=" in values(command, "-device")
    assert {"-nodefaults", "-no-reboot"} <= set(command)
    assert (values(command, "-smp"), values(command, "-m")) == (["3"], ["512"])
    assert "-icount" not in command


def test_qemu_counts_instructions(host: Host) -> None:
    host.run("--count-instructions", "--", "true")
    assert values(host.calls()[0], "-icount") == ["shift=0,sleep=off"]
    assert values(host.calls()[0], "-smp") == ["1"]
    assert_refused(host.run("--count-instructions", "--cpus=2", "--", "true"), "--cpus 1")


def test_qemu_takes_cpu_features_and_a_debugger(host: Host) -> None:
    socket = host.directory / "a,b"
    options = ["--cpu-feature", "la57=on", "--debug-socket", str(socket), "--", "true"]
    assert host.run(*options).returncode == 0
    (command,) = host.calls()
    assert values(command, "-cpu")[0].endswith(",la57=on")
    assert values(command, "-gdb") == ["chardev:gdb"]
    assert values(command, "-chardev")[-1].endswith("/a,,b,server=on,wait=off")
    assert_refused(host.run(*options, backend="bhyve"), "--backend qemu")
    socket.write_text("precious")
    assert_refused(host.run(*options), "not a socket")


def test_comma_in_the_disks_path(host: Host, monkeypatch: pytest.MonkeyPatch) -> None:
    host.scratch = host.directory / "a,b"
    host.scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(host.scratch))
    assert host.run("--", "true").returncode == 0
    assert "/a,,b/" in values(host.calls()[0], "-drive")[0]
    assert_refused(host.run("--", "true", backend="bhyve"), "comma")


def test_bhyve_sets_up_runs_and_undoes(host: Host, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(bhyve, "MACHINES", host.directory)
    name = f"adelie{os.getpid()}"
    scratch = host.scratch
    hardware = Hardware(4, 1024, False, host.firmware)

    with bhyve.prepare(hardware, scratch / "disk", Ports("/con", "/out", "/err")) as command:
        assert " ".join(command[1:]) == (
            "-H -P -u -c 4 -m 1024M -o pci.enable_bars=true "
            f"-s 0,hostbridge -s 2,virtio-blk,{scratch}/disk "
            "-s 3,e1000,tap7 -s 4,uart,/err -s 31,lpc -l com1,/con -l com2,/out "
            f"-l bootrom,{host.firmware} {name}"
        )
        (host.directory / name).touch()

    assert (scratch / "inetd.conf").read_text() == "echo stream tcp nowait root internal\n"
    assert [" ".join(call) for call in host.calls()] == [
        "kldload -n vmm",
        "ifconfig tap create",
        f"jail -c name={name} path=/ vnet persist",
        f"ifconfig tap7 vnet {name}",
        f"ifconfig -j {name} tap7 inet 10.0.2.100/24",
        f"jexec {name} inetd -R 0 -p {scratch}/inetd.pid {scratch}/inetd.conf",
        f"bhyvectl --vm={name} --destroy",
        f"ifconfig tap7 -vnet {name}",
        f"jail -r {name}",
        "ifconfig tap7 destroy",
    ]


def test_bhyve_undoes_a_partial_setup(host: Host, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MOCK_FAIL", "jail")
    assert_refused(host.run("--", "true", backend="bhyve"), "jail: Operation not permitted")
    assert host.calls()[-1] == ["ifconfig", "tap7", "destroy"]


def test_bhyve_network_goes_after_a_panic(host: Host, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MOCK_CONSOLE", "panic: oops\r\n")
    assert host.run("--", "true", backend="bhyve").stderr.endswith(b"panicked: oops\n")
    undone = "; ".join(" ".join(call) for call in host.calls()[-2:])
    assert re.fullmatch(r"jail -r adelie\d+; ifconfig tap7 destroy", undone)


def test_bhyve_waits_for_a_slow_reader() -> None:
    with subprocess.Popen(["sleep", "60"]) as vm:
        try:
            with bhyve.relaying(vm, b"text"):
                assert os.WIFSTOPPED(os.waitpid(vm.pid, os.WUNTRACED)[1])
            assert os.WIFCONTINUED(os.waitpid(vm.pid, os.WCONTINUED)[1])
            with pytest.raises(Error, match="too busy"), bhyve.relaying(vm, bytes(46080)):
                pass
        finally:
            vm.kill()


def test_bhyve_cannot_count_instructions(host: Host) -> None:
    result = host.run("--count-instructions", "--", "true", backend="bhyve")
    assert_refused(result, "add --backend qemu")
    assert not host.calls()


def test_qemu_adds_devices(host: Host) -> None:
    devices = ("--device=usb", "--device=nvme", "--device=vtnet", "--device=nvme")
    assert host.run(*devices, "--", "true").returncode == 0
    (command,) = host.calls()
    assert values(command, "-device")[2:6] == [
        "nvme,drive=nvme,serial=ADELIE-NVME",
        "qemu-xhci",
        "usb-storage,drive=usb,serial=ADELIE-USB",
        "virtio-net-pci,netdev=vtnet,romfile=",
    ]
    assert values(command, "-netdev")[1] == (
        "user,id=vtnet,net=10.0.3.0/24,restrict=on,ipv6=off,guestfwd=tcp:10.0.3.100:7-cmd:cat"
    )
    assert not list(host.scratch.iterdir())
    assert_refused(host.run("--device=floppy", "--", "true"), "invalid choice")


def test_second_intel_card(host: Host) -> None:
    assert_refused(host.run("--device=em", "--", "true", backend="bhyve"), "add --backend qemu")
    assert host.run("--device=em", "--", "true").returncode == 0
    (command,) = host.calls()
    assert "e1000,netdev=em,romfile=" in values(command, "-device")
    assert values(command, "-netdev")[1] == (
        "user,id=em,net=10.0.4.0/24,restrict=on,ipv6=off,guestfwd=tcp:10.0.4.100:7-cmd:cat"
    )


def test_sound_cards(host: Host) -> None:
    assert_refused(host.run("--device=ac97", "--", "true", backend="bhyve"), "add --backend qemu")
    assert host.run("--device=es1370", "--device=ac97", "--", "true").returncode == 0
    (command,) = host.calls()
    assert values(command, "-device")[2:4] == ["AC97,audiodev=ac97", "ES1370,audiodev=es1370"]
    assert values(command, "-audiodev") == ["none,id=ac97", "none,id=es1370"]


def test_virtio_pair(host: Host) -> None:
    assert host.run("--device=vtnet-pair", "--", "true").returncode == 0
    (command,) = host.calls()
    assert values(command, "-netdev")[1:] == [
        "hubport,id=vtnet-pair-near,hubid=2",
        "hubport,id=vtnet-pair-far,hubid=2",
    ]
    assert ["disable-modern" in card for card in values(command, "-device")[2:4]] == [False, True]


def test_bhyve_adds_devices(host: Host) -> None:
    assert_refused(host.run("--device=usb", "--", "true", backend="bhyve"), "add --backend qemu")
    hardware = Hardware(1, 1024, False, host.firmware, frozenset({"nvme", "vtnet"}))
    with bhyve.prepare(hardware, host.scratch / "disk", Ports("/c", "/o", "/e")) as command:
        assert values(command, "-s")[-2:] == [
            "5,virtio-net,tap8",
            f"6,nvme,{host.scratch}/nvme,ser=ADELIE-NVME",
        ]
        assert (host.scratch / "nvme").stat().st_size == 256 << 20
    assert ["tap8", "inet", "10.0.3.100/24"] in [call[-3:] for call in host.calls()]
    assert host.calls()[-2:] == [["ifconfig", tap, "destroy"] for tap in ("tap8", "tap7")]


@pytest.mark.parametrize("backend", ["qemu", "bhyve"])
@pytest.mark.parametrize(
    ("events", "status", "message"),
    [
        ("watching halted", 3, b""),
        ("watching overflow halted", 123, b"alarms from kruiserd: 1; the command exited with 3"),
        ("absent watching halted", 3, b""),
        ("watching halted absent", 125, b"only part of the run"),
        ("absent", 125, b"needs 'options KRUISER'"),
    ],
)
def test_monitor(host: Host, monkeypatch, backend, events, status, message) -> None:
    monkeypatch.setenv("MOCK_EVENTS", events)
    log = host.directory / "log"
    wait = f"until [ -s {log} ]; do sleep 0.1; done; exit 3"
    result = host.run("--monitor-log", log, "--", "sh", "-c", wait, backend=backend)
    assert result.returncode == status
    assert message in result.stderr
    assert len(log.read_text().splitlines()) == len(events.split())

    calls = {call[0]: call for call in host.calls()}
    guest = calls["kruiserd"][-1]
    if backend == "bhyve":
        assert guest == calls["bhyve"][-1]
    else:
        assert values(calls["qemu-system-x86_64"], "-object") == [
            f"memory-backend-file,id=ram,size=2048M,share=on,mem-path={guest.partition('=')[2]}"
        ]


def test_monitor_log_spares_the_image(host: Host) -> None:
    assert_refused(host.run("--monitor-log", host.image, "--", "true"), "overwrite the image")
