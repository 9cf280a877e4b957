"""Runs the full ELF in the folder `programs` on the NPU, with arrays of the sizes that it needs."""

import numpy as np
import xclmatch.xrt

with xclmatch.xrt.load("main", "programs") as (npu,):
    (kernel,) = npu.binary.kernels
    a, b, sums = (
        np.ones(max(use.read, use.written), np.uint8) for use in kernel.buffers["sequence"]
    )
    npu.launcher().run(a, b, sums)
    assert (sums == 2).all()
    print(npu.address, "ran", npu.path)
