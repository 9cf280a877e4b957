"""`xclmatch.xrt` with real pyxrt, on the mixed virtual cards and an NPU."""

import os
import runpy
from pathlib import Path

import pytest
import pyxrt
import xclmatch
import xclmatch.xrt

PROJECT = Path(__file__).parents[3]
CORPUS = Path(os.environ["XCLMATCH_CORPUS"])
NPU = "0000:c5:00.1"


@pytest.fixture(autouse=True)
def fresh_host():
    Path("virtual/journal").write_text("")
    for card in Path("/sys/bus/pci/devices").glob("*/xclbinuuid"):
        card.write_text("")
    yield
    for control in Path("virtual").glob("*/fail"):
        control.unlink()


def journal(event):
    lines = [line.split() for line in Path("virtual/journal").read_text().splitlines()]
    return sorted((words[0], *words[2:]) for words in lines if words[1] == event)


def test_cards_and_an_npu_load_in_one_call():
    with xclmatch.xrt.load(["vmul", "DPU"], ["bins", "npu"]) as (npu, card):
        assert (npu.address, npu.path) == (NPU, Path("npu/npu1.xclbin"))
        assert (card.address, list(card.kernels)) == ("0000:d8:00.1", ["vmul"])
        for each in (npu, card):
            assert isinstance(each.device, pyxrt.device)
            assert isinstance(each.context, pyxrt.hw_context)
            assert isinstance(each.kernel, pyxrt.kernel)
        assert [line[:3] for line in journal("download")] == [
            (card.address, card.binary.uuid, "loaded")
        ]
        assert (journal("context"), journal("configure")) == ([(NPU, "4", "created")], [(NPU, "1")])
        with pytest.raises(xclmatch.BusyError, match="this process itself holds its lease"):
            xclmatch.xrt.load("vmul", "bins")
    assert {line[0] for line in journal("open")} == {NPU, "0000:d8:00.1"}
    assert journal("end-context") == [(NPU,)]
    assert {device.state for device in xclmatch.devices()} == {"ready"}
    with pytest.raises(xclmatch.UsageError, match="closed"):
        _ = card.kernel


def test_kernels_that_xrt_does_not_start_load():
    with xclmatch.xrt.load(["filter", "counter"], "unstarted") as (card,):
        assert (card.kernels, journal("download")[0][2]) == ({}, "loaded")
        with pytest.raises(xclmatch.UsageError, match="only free-running or user-managed"):
            _ = card.kernel


def test_a_real_binary_opens_on_its_npu():
    if not CORPUS.exists() and "XCLMATCH_TEST_ALL" not in os.environ:
        pytest.skip("the corpus of real binaries is absent")
    with xclmatch.xrt.load("DPU_PDI_0", CORPUS / "npu") as (npu,):
        assert npu.path.name == "validate-npu1.xclbin"
        assert journal("context") == [(NPU, "4", "created")]


def test_a_signature_is_checked_before_any_device_is_opened():
    with pytest.raises(xclmatch.NoFitError, match="argument 0 of DPU"):
        xclmatch.xrt.load("DPU(float)", "npu")
    assert journal("open") == []


def test_failures_are_explained_by_their_driver():
    Path("virtual/0000:5e:00.1/fail").write_text("129")
    with xclmatch.xrt.load("vadd", "bins") as cards:
        assert len(cards) == 3
        assert "EINVAL" not in cards.failures["0000:5e:00.1"]
    # XRT's first log line in a process overwrites the driver's error. The next failure has it.
    with pytest.raises(xclmatch.DeviceError, match="its key is not trusted"):
        xclmatch.xrt.load("vadd", "bins", device="5e:00.1")
    Path(f"virtual/{NPU}/fail").write_text("16")
    with pytest.raises(xclmatch.BusyError, match="no free columns"):
        xclmatch.xrt.load("DPU", "npu")


def test_without_hardware_contexts_it_loads_the_older_way(monkeypatch):
    monkeypatch.delattr(pyxrt, "hw_context")
    with xclmatch.xrt.load(paths="bins/kernels.bin") as (card,):
        assert (card.context, list(card.kernels)) == (None, ["vadd", "vmul"])
        assert (card.address, card.binary.uuid, "loaded") in [d[:3] for d in journal("download")]


def test_the_example_runs_on_every_card():
    runpy.run_path(PROJECT / "examples" / "python" / "with_pyxrt.py")
    assert len(journal("execute")) == 8


def test_a_design_comes_with_its_instructions():
    with pytest.raises(xclmatch.NoFitError, match="2 designs"):
        xclmatch.xrt.load("MLIR_AIE", "designs")
    with xclmatch.xrt.load("MLIR_AIE", "designs", design="vadd") as (npu,):
        (own,) = npu.binary.companions
    assert (own.kind, own.path, own.fault) == ("instructions", Path("designs/vadd/insts.bin"), None)
    sizes = [(buffer.index, buffer.read, buffer.written) for buffer in own.buffers]
    assert (sizes, own.buffers_unknown) == ([(0, 256, 0), (1, 256, 0), (2, 0, 256)], None)
    (gemm,) = xclmatch.scan("designs", design="g*").binaries
    assert "npu4" in gemm.companions[0].fault
    assert xclmatch.find("MLIR_AIE", "designs", design="gemm").binary.uuid == gemm.uuid
