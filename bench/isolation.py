# SPDX-License-Identifier: BSD-2-Clause
"""Counts what isolating a module adds to the kernel's instructions, in one boot per image.

Both images need options LXFI, the programs in bench/guest, and the modules below, which only the
second has in LXFI_MODULES. Each load runs through one of them. A driver's packets pass between
two cards of the guest, so both ends are counted, and a reception is a passage less a sending.
The counts say nothing of cache, TLB or branch predictor costs.
"""

import argparse
from pathlib import Path

from guests import PROGRAMS, counts

BURST = f"{PROGRAMS}/burst"
HTCP = "sysctl net.inet.tcp.cc.algorithm=htcp"
# The drivers that pass packets between two cards: adelie-vm's device, and the cards.
PAIRS = {
    "if_em": ("em-pair", "em1", "em2"),
    "if_vtnet": ("vtnet-pair", "vtnet0", "vtnet1"),
}


def pair(jail: int, near: str, far: str) -> tuple[list[str], dict[str, str]]:
    network = f"198.18.{jail}"
    return (
        [
            f"jail -c jid={jail} vnet persist",
            f"ifconfig {far} vnet {jail}",
            f"ifconfig {near} inet {network}.1/24 up",
            f"jexec {jail} ifconfig {far} inet {network}.2/24 up",
            f"ping -o -t 60 {network}.2",
            f"arp -s {network}.3 02:00:00:00:00:03",
        ],
        {
            "tcp-stream": f"{BURST} stream {network}.2 {jail}",
            "udp-send": f"{BURST} send {network}.3",
            "udp-pass": f"{BURST} pass {network}.2 {jail}",
        },
    )


# For each module, the commands that set it up, and its loads.
MODULES = {
    **{module: pair(jail, *PAIRS[module][1:]) for jail, module in enumerate(PAIRS, 1)},
    "if_disc": (
        ["ifconfig disc0 create inet 198.51.100.1/32"],
        {"udp-send": f"{BURST} send 198.51.100.1"},
    ),
    "geom_zero": ([], {"read": f"{BURST} read /dev/gzero", "write": f"{BURST} write /dev/gzero"}),
    "geom_nop": (
        ["mdconfig -t malloc -o reserve -s 5m -u 0", "gnop create md0"],
        {"read": f"{BURST} read /dev/md0.nop", "write": f"{BURST} write /dev/md0.nop"},
    ),
    "cd9660": (
        [
            "mkdir /tmp/disc /tmp/cd9660",
            "head -c 5000000 /boot/kernel/kernel | tee /tmp/disc/file",
            "makefs -t cd9660 -o rockridge /tmp/disc.iso /tmp/disc",
            "mdconfig -t malloc -o reserve -s 6m -u 1",
            "dd if=/tmp/disc.iso of=/dev/md1 bs=64k conv=sync status=none",
            "mount -t cd9660 /dev/md1 /tmp/cd9660",
        ],
        {"read": f"{BURST} read /tmp/cd9660/file", "reread": f"{BURST} read /tmp/cd9660/file"},
    ),
    "msdosfs": (
        [
            "mkdir /tmp/msdosfs",
            "mdconfig -t malloc -o reserve -s 20m -u 2",
            "newfs_msdos -F 16 -c 8 md2",
            "mount -t msdosfs /dev/md2 /tmp/msdosfs",
            "touch /tmp/msdosfs/file",
        ],
        {"write": f"{BURST} write /tmp/msdosfs/file", "reread": f"{BURST} read /tmp/msdosfs/file"},
    ),
    "accf_data": ([], {"connection": f"{BURST} connect dataready"}),
    "accf_dns": ([], {"connection": f"{BURST} connect dnsready"}),
    "cc_htcp": (
        [HTCP],
        {
            "tcp-stream": f"{BURST} stream 127.0.0.1",
            "connection": f"{BURST} connect none",
        },
    ),
}


def script(modules: list[str], isolated: bool) -> str:
    lines = ["set -e"]
    for module in modules:
        setup, loads = MODULES[module]
        listed = f"sysctl -n security.lxfi.principals | grep -c '^{module} *shared'"
        problem = f"{module} must {'' if isolated else 'not '}be in LXFI_MODULES"
        lines += [f"kldload -n {module} >/dev/null"]
        lines += [f"[ $({listed}) = {isolated:d} ] || {{ echo {problem} >&2; exit 1; }}"]
        lines += [f"{command} >/dev/null" for command in setup]
        lines += [f"printf '{module}:{name} '; {command}" for name, command in loads.items()]
    return "\n".join(lines)


def count(image: Path, modules: list[str], isolated: bool) -> dict[str, int]:
    paired = [module for module in modules if module in PAIRS]
    devices = [f"--device={PAIRS[module][0]}" for module in paired]
    found = counts(image, script(modules, isolated), *devices, "--timeout=1200")
    for module in paired:
        passage = found.pop(f"{module}:udp-pass")
        found[f"{module}:udp-receive"] = passage - found[f"{module}:udp-send"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plain", type=Path, help="an image that isolates none of the modules")
    parser.add_argument("isolated", type=Path, help="an image that isolates them")
    parser.add_argument("--module", action="append", choices=MODULES, help="default: all")
    args = parser.parse_args()
    modules = [module for module in MODULES if module in (args.module or MODULES)]
    plain, isolated = count(args.plain, modules, False), count(args.isolated, modules, True)
    print(f"{'':24}{'plain':>9}{'isolated':>9}{'ratio':>7}")
    for name in sorted(plain):
        print(f"{name:24}{plain[name]:9}{isolated[name]:9}{isolated[name] / plain[name]:7.2f}")


if __name__ == "__main__":
    main()
