"""Runs two designs from the folder `model` on the NPU, and keeps the data between them there."""

import numpy as np
import xclmatch.xrt

with xclmatch.xrt.load("MLIR_AIE", "model", design=["add8", "add4"]) as (npu,):
    add8, add4 = npu.launcher(design="add8"), npu.launcher(design="add4")
    ones, sums = np.ones(8, np.int32), np.zeros(4, np.int32)
    twos = add8.zeroed("bo2", 8, np.int32)
    add8.run(ones, ones, twos)
    add4.run(twos, ones, sums)
    assert (sums == 3).all()
