"""Lets xclmatch choose a binary and a shell, and PYNQ load it on a card with that shell."""

import pynq
import xclmatch

choice = xclmatch.find("vadd", "bins")
device = next(d for d in pynq.Device.devices if d.name == choice.device.name)
overlay = pynq.Overlay(str(choice.path), device=device)
