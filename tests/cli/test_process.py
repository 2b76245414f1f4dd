"""Behaviour that only a whole process shows."""

import gzip
import resource
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from toy import USF, dna, table, write

BINDKIT = [sys.executable, "-m", "bindkit"]


def run(*arguments, **options):
    return subprocess.run([*BINDKIT, *map(str, arguments)], capture_output=True, **options)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_standard_input():
    assert (
        table(run("predict", "-", input=gzip.compress(f">a\n{USF}\n".encode())).stdout.decode())["family"][0] == "bHLH"
    )


def test_a_closed_pipe_is_a_quiet_exit(example):
    with subprocess.Popen(
        [*BINDKIT, "scan", example / "genome.fa"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as job:
        assert job.stdout.readline().startswith(b"chr1\t")
        job.stdout.close()
        assert job.stderr.read() == b""


def test_an_error_is_one_line_and_loses_nothing(tmp_path):
    source, earlier = (
        write(tmp_path / "in.fa", f">a\n{dna(5_000_000)}\n>b\nPEPTIDE\n"),
        write(tmp_path / "out", "earlier"),
    )
    done = run("scan", source, "-o", earlier, "--tf", "MAX", text=True)
    assert (done.returncode, done.stderr.count("\n"), earlier.read_text()) == (1, 1, "earlier")
    assert "in.fa, line 4" in done.stderr
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("kill", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_kill_leaves_the_earlier_file(kill, tmp_path):
    earlier, command = (
        write(tmp_path / "out.bed", "earlier"),
        [*BINDKIT, "scan", "-", "--tf", "MAX", "-o", tmp_path / "out.bed"],
    )
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # Background jobs start deaf to them.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed_interrupts) as job:
        job.stdin.write(f">a\n{dna(100) * 200_000}\n".encode())
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob(".*partial")) and time.monotonic() < deadline:
            time.sleep(0.02)
        job.send_signal(kill)
        assert b"Traceback" not in job.communicate(timeout=60)[1]
        assert job.returncode != 0
    assert earlier.read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 1 + (kill == signal.SIGKILL)


@pytest.mark.parametrize("name", ["out.tsv", "out.parquet", "out.mtx", "out.h5ad"])
def test_a_full_disk_leaves_the_earlier_file(name, tmp_path):
    earlier = write(tmp_path / name, "earlier")
    inputs = [write(tmp_path / "in", "\n".join(dna(50, seed) for seed in range(900)))]
    done = run(
        "score",
        *inputs,
        "-o",
        earlier,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert (done.returncode != 0, earlier.read_text(), len(list(tmp_path.iterdir()))) == (True, "earlier", 2)
    assert (done.stderr.startswith(b"bindkit: error"), done.stderr.count(b"\n")) == (True, 1)


@pytest.mark.parametrize("kind", ["line", "model"])
def test_past_a_limit_the_refusal_needs_little_memory(kind, tmp_path):
    if kind == "line":  # 4 GB once inflated.
        arguments = [write(tmp_path / "huge", gzip.compress(b"A" * 40_000_000, 1) * 100)]
    else:
        with (tmp_path / "huge").open("wb") as stream:
            stream.truncate(3 << 30)
        arguments = [USF, "--model", tmp_path / "huge"]
    done = run(
        "predict",
        *arguments,
        "--threads",
        1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    assert (b"over 64 MiB" if kind == "line" else b"at most 2 GiB") in done.stderr


def test_an_output_never_replaces_an_input(tmp_path, cli):
    source = write(tmp_path / "in.fa", f">a\n{USF}\n")
    assert "also an input" in cli("predict", source, "-o", source).err
    assert "does not exist" in cli("predict", source, "-o", tmp_path / "absent" / "out").err
    assert source.read_text().startswith(">a")


def test_help_is_light_and_the_core_needs_no_torch():
    assert (
        python("import sys, bindkit.cli.main; print({'numpy', 'numba', 'pandas'} & set(sys.modules))").stdout
        == "set()\n"
    )
    code = "import sys; from bindkit import *; import bindkit.space.extension; BindSpace.load().predict('ACGTACGT')"
    assert python(f"{code}; print('torch' in sys.modules)").stdout == "False\n"


def test_without_the_extra_one_line_says_what_to_install():
    arguments = ["celltype", "train", "sheet", "--tf", "A", "--genome", "g", "-o", "m"]
    done = python(f"import sys; sys.modules['torch'] = None; from bindkit.cli.main import run; run({arguments})")
    assert (done.stderr.count("\n"), "pip install '.[celltype]'" in done.stderr) == (1, True)
