# SPDX-License-Identifier: BSD-2-Clause
"""bench/table.py: its reading of a guest, its statistics, and its command line."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).resolve().parents[2] / "bench"
sys.path.insert(0, str(BENCH))

import guests  # noqa: E402
import results  # noqa: E402
import table  # noqa: E402

# An image is a file of what its guest prints.
MOCK_VM = f"""#!{sys.executable}
import json, pathlib, sys
image = pathlib.Path(sys.argv[2].removeprefix("--image="))
with image.with_name("calls").open("a") as log:
    print(json.dumps(sys.argv[2:]), file=log)
print(image.read_text())
sys.exit("panic" in image.read_text())
"""


def output(**rows):
    lines = dict.fromkeys(results.ROWS, ("100 50",)) | {"tsc-hertz": ["2e9"]} | rows
    return "".join(f"{name} {line}\n" for name, each in lines.items() for line in each)


def column(name, unit="instructions", **rows):
    made = results.Column(name, unit)
    made.add(guests.parse(output(**rows)))
    return made


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "vm").write_text(MOCK_VM)
    (tmp_path / "vm").chmod(0o755)
    (tmp_path / "stock").write_text(output())
    (tmp_path / "ours").write_text(output(http=["110 0"]))
    monkeypatch.setattr(guests, "VM", tmp_path / "vm")
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["table.py", "-o", "out", *arguments])
        table.main()
        return json.loads(Path("out/table.json").read_text())

    return command


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()]


def test_parse_keeps_each_run():
    assert guests.parse("a 1 2\r\n\r\nb 3\na 4\n") == {"a": [[1, 2], [4]], "b": [[3]]}


@pytest.mark.parametrize("line", ["alone", "a 1 x", "a nan", "a inf", "sh: nc: not found"])
def test_parse_refuses(line):
    with pytest.raises(ValueError, match=line):
        guests.parse(f"fine 1\n{line}\n")


def test_statistics():
    base = column("stock", http=["190 100", "200 150", "210 200"])
    ours = column("ours", http=["260 0", "220 0", "216 0"], udp=["400 0"])
    assert ours.ratios("http", base) == pytest.approx((1.08, 1.1, 1.3))
    assert ours.mean(results.APPLICATIONS, base) == pytest.approx(4.4 ** (1 / 7))
    text = results.markdown([base, ours])
    assert "| HTTP server | 75% | 200 ±5.0% | +10.0% ±10.0% |\n" in text
    assert "| 100 | 4.0 times |\n" in text
    assert "| geometric mean |  |  | +23.6% |\n" in text


def test_only_system_calls_are_timed_in_cycles():
    timed = column("a", "nanoseconds")
    assert (timed.median("read"), timed.median("http")) == (50, 100)
    assert column("a").median("read") == 100
    assert "in the kernel" not in results.markdown([timed])


def test_the_script_measures_each_row():
    script = table.WORKLOADS.read_text()
    subprocess.run(["sh", "-n"], input=script, text=True, check=True)
    script += (BENCH / "guest/syscalls.c").read_text()
    named = re.findall(
        r"""(?:^repeat |^once |^files |^stream |^echo "|^printf '|measure\(")([\w-]+)""",
        script,
        re.M,
    )
    assert set(named) - {"ioctl", "tsc-hertz"} == set(results.ROWS)


def test_counting(run):
    made = run("GENERIC=stock", "all on=ours,a.b=1,c=", "--boots=2", "--runs=3")
    assert made["ratios"]["all on"]["http"] == pytest.approx(1.1)
    assert made["columns"][1]["runs"]["http"] == [110, 110]
    assert [call[0] for call in calls()] == ["--image=stock", "--image=ours"] * 2
    assert {"--count-instructions", "--backend=qemu", "--set=a.b=1", "--set=c="} < set(calls()[1])
    assert calls()[0][-1].startswith("unit=instructions runs=3 ")
    assert "| GENERIC | all on |" in Path("out/table.md").read_text()
    assert Path("out/table.png").read_bytes().startswith(b"\x89PNG")


def test_wall_time(run):
    made = run("GENERIC=stock", "--wall-time", "--backend=bhyve", "--cpus=4")
    assert made["columns"][0]["unit"] == "nanoseconds"
    (call,) = calls()
    assert {"--backend=bhyve", "--cpus=4"} < set(call)
    assert "--count-instructions" not in call
    assert call[-1].startswith("unit=nanoseconds ")


def test_a_failure_keeps_what_was_measured(run, capsys):
    Path("bad").write_text("panic")
    with pytest.raises(SystemExit, match="bad: the benchmark failed"):
        run("GENERIC=stock", "B=bad")
    with pytest.raises(SystemExit):
        run("out/table.json", "B=ours", "--wall-time")
    assert "are not nanoseconds" in capsys.readouterr().err
    assert list(run("out/table.json", "B=ours")["ratios"]) == ["GENERIC", "B"]
    assert len(calls()) == 3


@pytest.mark.parametrize(
    ("rows", "message"), [({"zfs": []}, "for zfs"), ({"ufs": ["0"]}, "took 0")]
)
def test_a_faulty_guest(run, rows, message):
    Path("ours").write_text(output(**rows))
    with pytest.raises(SystemExit, match=f"ours: .*{message}"):
        run("A=ours")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("ours", "expected NAME=IMAGE"),
        ("a|b=ours", "expected NAME=IMAGE"),
        ("B=ours,tunable", "expected NAME=IMAGE"),
        ("B=absent", "no such image"),
        ("A=ours", "a name of its own"),
        ("absent.json", "No such file"),
        ("other.json", "not a table.json"),
        ("--runs=0", "at least 1"),
    ],
)
def test_bad_arguments_boot_nothing(run, capsys, argument, message):
    Path("other.json").write_text('{"columns": [{"name": "B", "unit": "instructions"}]}')
    with pytest.raises(SystemExit):
        run("A=stock", argument)
    assert message in capsys.readouterr().err
    assert not Path("calls").exists()
