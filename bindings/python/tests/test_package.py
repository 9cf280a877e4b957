"""The installed package, on the mixed virtual cards. scripts/check-bindings runs this there."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import xclmatch

U50 = "xilinx_u50_gen3x16_xdma_base_5"


def test_scan_devices_and_match():
    found = xclmatch.scan(Path("bins"))
    binary = found.binaries[1]
    assert (binary.path, binary.family, found.problems) == (Path("bins/final.xclbin"), "alveo", [])
    assert binary.kernels[0].compute_units == ["vadd_1", "vadd_2"]
    assert binary.kernels[0].args[0].type == "int*"
    matches = [xclmatch.match(binary, device) for device in xclmatch.devices()]
    assert [m.verdict for m in matches] == ["compatible"] * 2 + ["incompatible"] * 2
    assert matches[3].reasons[0].rule == "interface-uuid"
    assert "v++ --platform" in matches[3].reasons[0].fix
    assert [device.name for device in xclmatch.devices(shells=U50)] == [U50]


def test_errors_are_real_exceptions():
    with pytest.raises(OSError, match="absent: no such file"):
        xclmatch.scan("absent")
    with pytest.raises(xclmatch.NoFitError, match="did you mean vadd"):
        xclmatch.find("vad", "bins")
    with pytest.raises(xclmatch.NoFitError, match="argument 0 of vadd"):
        xclmatch.load("vadd(float)", "bins")
    with pytest.raises(ValueError, match="no device is `u280`"):
        xclmatch.load("vadd", "bins", device="u280")
    with pytest.raises(xclmatch.UsageError, match="at least one kernel"):
        xclmatch.load([], "bins")


def test_kernels_that_xrt_does_not_start_load():
    with xclmatch.load(["filter", "counter"], "unstarted") as (card,):
        assert (card.cl_kernels, card.path.name) == ({}, "kernels.xclbin")


def test_a_broken_xrt_raises_and_python_lives_on(tmp_path):
    (tmp_path / "lib").mkdir()
    core = Path("/usr/lib/x86_64-linux-gnu/libxrt_core.so.2").read_bytes()
    (tmp_path / "lib" / "libxrt_core.so.2").write_bytes(core[: len(core) // 4])
    script = (
        "import xclmatch\ntry: xclmatch.load('vadd', 'bins')\nexcept xclmatch.SetupError: exit(7)"
    )
    broken = {**os.environ, "XILINX_XRT": str(tmp_path)}
    assert subprocess.call([sys.executable, "-c", script], env=broken) == 7


def test_find_selects_among_saved_shells_and_leases_on_request():
    assert xclmatch.find("vadd", ["bins"], shells=[U50]).path == Path("bins/final.xclbin")
    with xclmatch.find("vmul", "bins", lease=True) as choice:
        assert choice.address == "0000:d8:00.1"
        assert xclmatch.devices()[3].lease.pid == os.getpid()
        with pytest.raises(xclmatch.BusyError, match="lease") as busy:
            xclmatch.find("vmul", "bins", lease=True)
        assert not isinstance(busy.value, xclmatch.NoFitError) and busy.value.kind == "busy"
        assert "try again" in busy.value.fix
        with pytest.raises(xclmatch.NoFitError) as no_fit:
            xclmatch.find("fft", "bins", lease=True)
        assert not isinstance(no_fit.value, xclmatch.BusyError) and no_fit.value.kind == "no-fit"
    xclmatch.find("vmul", "bins", lease=True).close()


def test_a_wait_ends_when_the_card_is_free_or_on_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    holder = xclmatch.find("vmul", "bins", lease=True)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        xclmatch.find("vmul", "bins", lease=True, wait=86400)
    threading.Timer(1.5, holder.close).start()
    xclmatch.find("vmul", "bins", lease=True, wait=float("inf")).close()
    with pytest.raises(xclmatch.NoFitError):
        xclmatch.find("fft", "bins", lease=True, wait=86400)


def test_the_gil_is_released_while_loading_and_closing_frees_the_cards():
    # The download ends only once another Python thread has seen it begin.
    wait = "for i in $(seq 3000); do [ -e seen ] && exit; sleep 0.01; done; touch starved"
    Path("virtual/0000:af:00.1/on-download").write_text(f"touch begun; {wait}")
    Path("virtual/0000:5e:00.1/fail").write_text("5")

    def watch():
        while not Path("begun").exists():
            time.sleep(0.01)
        Path("seen").touch()

    threading.Thread(target=watch, daemon=True).start()
    with xclmatch.load(["vadd", "vmul"], Path("bins")) as cards:
        assert Path("seen").exists() and not Path("starved").exists()
        assert [list(card.cl_kernels) for card in cards] == [["vadd"], ["vadd"], ["vadd", "vmul"]]
        assert list(cards.failures) == ["0000:5e:00.1"]
        assert cards[0].device.loaded_uuids == [cards[0].binary.uuid]
        assert xclmatch.devices()[0].state == "in-use"
    assert {device.state for device in xclmatch.devices()} == {"ready"}
    with pytest.raises(xclmatch.UsageError, match="closed"):
        _ = cards[0].cl_context
    with xclmatch.load("vadd", "bins", one=True) as again:
        assert len(again) == 1


def test_dropping_a_card_releases_the_gil():
    cards = xclmatch.load("vmul", "bins")
    ticks = []
    dropping = threading.Event()
    thread = threading.Thread(target=lambda: dropping.wait() and ticks.append("ran"))
    thread.start()
    # From here on, only a call that lets go of the GIL gives the other thread a turn.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    dropping.set()
    del cards
    seen = list(ticks)
    sys.setswitchinterval(interval)
    thread.join()
    assert seen == ["ran"]


def test_every_call_has_its_warnings(tmp_path):
    shutil.copy("bins/kernels.bin", tmp_path)
    old = tmp_path / "old.xclbin"
    old.touch()
    os.utime(old, (1, 1))
    assert [warning.path for warning in xclmatch.find("vmul", tmp_path).warnings] == [old]
    with xclmatch.load("vmul", tmp_path) as cards:
        assert [warning.path for warning in cards.warnings] == [old]
    old.touch()
    with pytest.raises(xclmatch.InputError, match="old.xclbin: it may be a newer build"):
        xclmatch.load("vmul", tmp_path)

    (tmp_path / "cards").mkdir()
    (tmp_path / "cards" / "a.json").write_text('{"schema": 1, "devices": [{"id": "a"}]}')
    (tmp_path / "cards" / "b.json").write_text("{")
    assert xclmatch.devices(cards=tmp_path / "cards").warnings[0].path.name == "b.json"


def test_find_names_no_card_that_another_job_holds():
    script = "import xclmatch; xclmatch.find('vmul', 'bins')"
    with xclmatch.find("vmul", "bins", lease=True):
        other = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert b"BusyError" in other.stderr


def test_archives_exclusions_and_like(tmp_path):
    shutil.make_archive(tmp_path / "dist", "gztar", "bins")
    assert not xclmatch.scan(tmp_path).binaries
    assert len(xclmatch.scan(tmp_path, archives=True, exclude="old").binaries) == 5
    choice = xclmatch.find(paths=tmp_path / "dist.tar.gz", like="bins/test.xclbin")
    assert choice.path.name == "final.xclbin"


def test_the_module_becomes_the_native_command():
    script = "readlink /proc/$PPID/exe; grep SigIgn /proc/self/status"
    words = [
        sys.executable,
        "-m",
        "xclmatch",
        "run",
        "-k",
        "vadd",
        "bins",
        "--",
        "sh",
        "-c",
        script,
    ]
    command, _, ignored = subprocess.check_output(words, text=True).split()
    assert Path(command).name == "xclmatch"
    assert int(ignored, 16) & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1) == 0


def test_explain_takes_a_text_an_exception_and_a_file(tmp_path):
    words = "failed to load xclbin: Invalid argument"
    (tmp_path / "log").write_text(f"starting\n{words}", encoding="utf-16")
    for given in (words, words.encode(), RuntimeError(words), tmp_path / "log"):
        (explanation,) = xclmatch.explain(given)
        assert words in explanation.line and "another shell" in explanation.causes[0].cause
        assert len(explanation.causes) > 1 and not explanation.settled
    (explanation,) = xclmatch.explain(words, binaries="bins/test.xclbin", shells=U50)
    assert explanation.settled and "emulation" in explanation.causes[0].cause
    assert xclmatch.explain("TEST PASSED") == []


def test_an_npu_design_has_its_mark_its_generation_and_its_columns():
    designs = Path(__file__).parents[3] / "fixtures/designs/strix/vadd"
    (binary,) = xclmatch.scan(designs).binaries
    assert (binary.design, binary.generation) == ("d12741", "aie2p")
    assert (binary.columns, binary.columns_used, binary.cores_used) == (1, 1, 1)
