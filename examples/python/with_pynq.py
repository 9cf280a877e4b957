"""Opens the binary and the card that `xclmatch run` has chosen for this program, with PYNQ."""

import os

import pynq

device = pynq.Device.devices[int(os.environ["XCLMATCH_INDEX"])]
overlay = pynq.Overlay(os.environ["XCLMATCH_XCLBIN"], device=device)
