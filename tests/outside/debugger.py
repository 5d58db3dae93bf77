# SPDX-License-Identifier: BSD-2-Clause
"""A guest that runs tests/sys/kaiser/workload, held by QEMU's debugger.

Nothing here asks the guest's kernel anything, or needs its symbols.
"""

import argparse
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

VM = Path(__file__).resolve().parents[2] / "release/adelie-vm"
WORKLOAD = "/usr/tests/sys/kaiser/workload"
PATIENCE = 120
PAGE = 4096
# The first ones, in gdb's order.
REGISTERS = ("RAX", "RBX", "RCX", "RDX", "RSI", "RDI", "RBP", "RSP")


@dataclass(frozen=True)
class Cpu:
    """Registers by QEMU's names. A descriptor table is a range of addresses."""

    registers: dict[str, int]
    tables: dict[str, range]

    def __getitem__(self, name: str) -> int:
        return self.registers[name]

    @staticmethod
    def parse(text: str) -> "Cpu":
        values = re.findall(r"\b(R[A-Z0-9]{1,2}|CR\d|CPL) ?=([0-9a-f]+)", text)
        tables = re.findall(r"^(GDT|IDT|LDT|TR) ?=.{4} (\w{16}) (\w{8})", text, re.MULTILINE)
        return Cpu(
            {name: int(value, 16) for name, value in values},
            {name: range(int(at, 16), int(at, 16) + int(end, 16) + 1) for name, at, end in tables},
        )


class Debugger:
    """Speaks gdb's remote protocol. Between calls, the guest is stopped."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.unread = b""
        self.breakpoints: set[int] = set()
        self.receive()  # QEMU stops the guest for a new client, and says so.
        self.ask("qXfer:features:read:target.xml:0,1")  # Or it refuses to set a register.
        self.ask("Qqemu.PhyMemMode:1")

    def send(self, packet: str) -> None:
        self.connection.sendall(f"${packet}#{sum(packet.encode()) % 256:02x}".encode())

    def receive(self) -> str:
        while not (packet := re.search(rb"\$([^#]*)#..", self.unread)):
            if not (data := self.connection.recv(PAGE)):
                raise ConnectionResetError
            self.unread += data
        self.unread = self.unread[packet.end() :]
        self.connection.sendall(b"+")
        return packet[1].decode()

    def ask(self, packet: str) -> str:
        self.send(packet)
        return self.receive()

    def monitor(self, command: str) -> str:
        text = ""
        self.send("qRcmd," + command.encode().hex())
        while (packet := self.receive()) != "OK":
            text += bytes.fromhex(packet[1:]).decode()
        return text

    def cpus(self) -> list[Cpu]:
        return [Cpu.parse(text) for text in self.monitor("info registers -a").split("CPU#")[1:]]

    def page(self, physical: int) -> bytes:
        half = PAGE // 2
        return b"".join(bytes.fromhex(self.ask(f"m{physical + at:x},{half:x}")) for at in (0, half))

    def set_register(self, name: str, value: int) -> None:
        self.ask(f"P{REGISTERS.index(name):x}=" + value.to_bytes(8, "little").hex())

    def step(self) -> Cpu:
        self.ask("s")
        return self.cpus()[0]

    def resume(self) -> None:
        self.break_at(set())
        self.send("c")

    def run_for(self, seconds: float) -> None:
        self.resume()
        time.sleep(seconds)
        self.interrupt()

    def interrupt(self) -> None:
        self.connection.sendall(b"\x03")
        self.receive()

    def run_to(self, addresses: Iterable[int]) -> Cpu:
        self.break_at(set(addresses))
        self.ask("c")
        return self.cpus()[0]

    def break_at(self, addresses: set[int]) -> None:
        for address in addresses ^ self.breakpoints:
            self.ask(f"{'Z' if address in addresses else 'z'}1,{address:x},1")
        self.breakpoints = addresses

    def stop_in(self, ring: int) -> Cpu:
        """Return a CPU that is in that ring."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            self.run_for(0.02)
            for cpu in self.cpus():
                if cpu["CPL"] == ring:
                    return cpu
        raise SystemExit(f"no CPU came to ring {ring}")


@dataclass(frozen=True)
class Guest:
    debugger: Debugger
    console: Path
    runner: "subprocess.Popen[bytes]"


def parse_arguments(description: str | None) -> tuple[Path, list[str]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("image", type=Path, help=f"a disk with {WORKLOAD}")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="for 'adelie-vm run'")
    args = parser.parse_args()
    return args.image, args.options


@contextmanager
def boot(image: Path, options: list[str], script: str = WORKLOAD) -> Iterator[Guest]:
    with tempfile.TemporaryDirectory(prefix="adelie-outside.") as private:
        path, console = Path(private, "gdb"), Path(private, "console")
        command = [str(VM), "run", f"--image={image}", "--backend=qemu", "--timeout=1800", *options]
        command += ["--set=machdep.panic_on_nmi=0", f"--debug-socket={path}"]
        command += [f"--console={console}", "--", "sh", "-c", script]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as runner:
            try:
                if runner.stdout is None or not runner.stdout.readline().startswith(b"ready"):
                    raise SystemExit(f"{image}: {WORKLOAD} did not start")
                with socket.socket(socket.AF_UNIX) as connection:
                    connection.settimeout(PATIENCE)
                    connection.connect(str(path))
                    yield Guest(Debugger(connection), console, runner)
            except ConnectionError:
                raise SystemExit(f"the guest ended, with status {runner.wait(PATIENCE)}") from None
            finally:
                runner.terminate()
