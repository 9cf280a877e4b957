"""Runs `vadd` from the folder `bins` on every device that can run it, through pyxrt."""

import pyxrt
import xclmatch.xrt


def run_vadd(device: pyxrt.device, vadd: pyxrt.kernel) -> None:
    buffers = [pyxrt.bo(device, 4096, pyxrt.bo.normal, vadd.group_id(arg)) for arg in range(3)]
    vadd(*buffers, 1024).wait()


with xclmatch.xrt.load("vadd", "bins") as cards:
    for card in cards:
        run_vadd(card.device, card.kernel)
        print(card.address, "ran", card.path)
