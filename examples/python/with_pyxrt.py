"""Runs `vadd` from the folder `bins` on every device that can run it, through pyxrt and a launcher."""

import numpy as np
import pyxrt
import xclmatch.xrt


def run_vadd(device: pyxrt.device, vadd: pyxrt.kernel) -> None:
    numbers, out = (pyxrt.bo(device, 4096, pyxrt.bo.normal, vadd.group_id(arg)) for arg in (0, 2))
    numbers.write(np.ones(1024, dtype=np.int32), 0)
    numbers.sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)
    vadd(numbers, numbers, out, 1024).wait()
    out.sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)
    assert (np.frombuffer(out.map(), dtype=np.int32) == 2).all()


with xclmatch.xrt.load("vadd", "bins") as cards:
    for card in cards:
        run_vadd(card.device, card.kernel)
        sums = np.ones(4, np.int32)
        card.launcher().run(sums, sums, sums, 4)
        assert (sums == 2).all()
        print(card.address, "ran", card.path)
