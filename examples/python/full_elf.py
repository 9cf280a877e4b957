"""Runs the full ELF in the folder `programs` on the NPU, with buffers of the sizes that it needs."""

import pyxrt
import xclmatch.xrt

with xclmatch.xrt.load("main", "programs") as (npu,):
    (kernel,) = npu.binary.kernels
    run = pyxrt.run(npu.kernel)
    buffers = []
    for use in kernel.buffers["sequence"]:
        size = max(use.read, use.written)
        buffer = pyxrt.ext.bo(npu.device, size)
        buffer.write(bytes([1 if use.read else 0] * size), 0)
        buffer.sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)
        run.set_arg(use.index, buffer)
        buffers.append(buffer)
    run.start()
    assert run.wait() == pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED
    buffers[-1].sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)
    assert set(bytes(buffers[-1].map())) == {2}
    print(npu.address, "ran", npu.path)
    # XRT's objects must go before the NPU does.
    del run, buffer, buffers
