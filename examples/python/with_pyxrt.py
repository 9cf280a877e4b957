"""Lets xclmatch choose and lease a card, and pyxrt load it."""

import pyxrt
import xclmatch

with xclmatch.find("vadd", "bins", lease=True) as choice:
    device = pyxrt.device(choice.address)
    uuid = device.load_xclbin(str(choice.path))
    kernel = pyxrt.kernel(device, uuid, "vadd")
