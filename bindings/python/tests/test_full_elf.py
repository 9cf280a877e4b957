"""A full ELF on a virtual Strix, with a pyxrt that is made to look like an older release."""

import pytest
import pyxrt
import xclmatch
import xclmatch.xrt


def test_a_pyxrt_whose_contexts_take_no_elf_is_too_old(monkeypatch):
    real = pyxrt.hw_context
    # That of XRT 2.20 and 2.21 has `ext` and `elf`, and refuses the call for its arguments' types.
    monkeypatch.setattr(pyxrt, "hw_context", lambda device, elf: real(device, [elf]))
    with pytest.raises(xclmatch.SetupError, match="XRT is too old") as error:
        xclmatch.xrt.load("main", "programs")
    assert "2.23 or later" in error.value.fix


def test_a_pyxrt_that_knows_no_elf_is_too_old(monkeypatch):
    monkeypatch.delattr(pyxrt, "elf")
    with pytest.raises(xclmatch.SetupError, match="XRT is too old"):
        xclmatch.xrt.load("main", "programs")
