"""The XDMA engine, with one channel each way. It is BAR 2 of the user function."""

import mmap
import os
import struct

from .card import Card

# The channel to the host has the same registers as the one to the card, this much further on.
TO_HOST = 0x1000
CONTROL = 0x4
STATUS = 0x40
STATUS_CLEARED_BY_READING = 0x44
COMPLETED_COUNT = 0x48
ALIGNMENT = 0x4C
FIRST_DESCRIPTOR = 0x4080
FIRST_ADJACENT = 0x4088
RUN = 1
STOP = 1
DESCRIPTOR = struct.Struct("<IIQQQ")


class Dma:
    def __init__(self, card: Card) -> None:
        self.card = card
        # QEMU hands over the guest's memory by its address, and an eventfd for each interrupt.
        self.guest: dict[int, mmap.mmap] = {}
        self.interrupts: dict[int, int] = {}
        self.registers = {block << 12: 0x1FC00006 | block << 16 for block in range(6)}
        self.registers[ALIGNMENT] = self.registers[TO_HOST + ALIGNMENT] = 0x010140

    def read(self, at: int) -> int:
        if at & ~TO_HOST == STATUS_CLEARED_BY_READING:
            return self.registers.pop(at & TO_HOST | STATUS, 0)
        return self.registers.get(at, 0)

    def write(self, at: int, value: int) -> None:
        self.registers[at] = value
        if at & ~TO_HOST == CONTROL and value & RUN:
            self.transfer(at & TO_HOST)

    def guest_memory(self, address: int, size: int) -> memoryview:
        for start, area in self.guest.items():
            if start <= address < start + len(area):
                return memoryview(area)[address - start : address - start + size]
        raise ValueError(f"a descriptor leads to {address:#x}, which is not the guest's memory")

    def transfer(self, channel: int) -> None:
        """Follows a chain of descriptors, and raises the channel's interrupt."""
        first = channel + FIRST_DESCRIPTOR
        at = self.read(first) | self.read(first + 4) << 32
        adjacent = self.read(channel + FIRST_ADJACENT)
        count = control = 0
        while not control & STOP:
            control, size, source, target, link = DESCRIPTOR.unpack(self.guest_memory(at, 32))
            # Descriptors come in blocks. Only the last of each says where the next block is, and
            # how many descriptors follow the first of that.
            if adjacent:
                at, adjacent = at + DESCRIPTOR.size, adjacent - 1
            else:
                at, adjacent = link, control >> 8 & 0x3F
            in_guest, on_card = (target, source) if channel == TO_HOST else (source, target)
            host = self.guest_memory(in_guest, size)
            for piece in self.card.memory(on_card, size):
                if channel == TO_HOST:
                    host[: len(piece)] = piece
                else:
                    piece[:] = host[: len(piece)]
                host = host[len(piece) :]
            count += 1
        # The status says that the engine has stopped, and that its descriptors are complete.
        self.registers[channel + STATUS] = 6
        self.registers[channel + COMPLETED_COUNT] = count
        os.eventfd_write(self.interrupts[channel // TO_HOST], 1)
