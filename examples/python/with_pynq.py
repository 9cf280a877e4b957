"""Lets xclmatch choose a binary and a card, and PYNQ load it."""

import pynq

import xclmatch

with xclmatch.find("vadd", "bins", lease=True) as choice:
    device = next(d for d in pynq.Device.devices if d.name == choice.device.name)
    overlay = pynq.Overlay(str(choice.path), device=device)
