"""One PCI function of a card: its configuration space, and the BARs behind it."""

import struct

from .card import Card
from .dma import Dma
from .registers import ManagementRegisters, Registers, UserRegisters
from .shells import SUBSYSTEM, TABLE, VENDOR

BAR_SIZES = {0: 32 << 20, 2: 64 << 10}
CONFIG_REGION = 7
CONFIG_SIZE = 4096


class Function:
    """Function 0 is the management function, and function 1 is the user's."""

    def __init__(self, card: Card, index: int) -> None:
        self.dma = Dma(card)
        self.bars: dict[int, Registers | Dma]
        if index == 0:
            self.bars = {0: ManagementRegisters(card, index)}
            self.vectors = 0
        else:
            self.bars = {0: UserRegisters(card, index), 2: self.dma}
            self.vectors = 32
        self.config = self.config_space(card, index)

    def config_space(self, card: Card, index: int) -> bytearray:
        shell = card.shell
        space = bytearray(CONFIG_SIZE)
        struct.pack_into("<HHHHI", space, 0, VENDOR, shell.device + index, 0, 0x10, 0x12000000)
        space[0x0E] = 0x80 if shell.functions > 1 else 0
        for bar in self.bars:
            space[0x10 + 4 * bar] = 0x0C  # The BAR has 64 bits, and is prefetchable.
        struct.pack_into("<HH4xB", space, 0x2C, VENDOR, SUBSYSTEM, 0x70)
        # It is a PCI Express endpoint of generation 3 with 16 lanes, and MSI-X may follow.
        struct.pack_into("<BBH", space, 0x70, 0x10, 0x60 if self.vectors else 0, 2)
        struct.pack_into("<IHHIHH", space, 0x74, 0x8022, 0x2110, 0, 0x103, 0, 0x103)
        if self.vectors:
            struct.pack_into("<BBHII", space, 0x60, 0x11, 0, self.vectors - 1, 0x8002, 0x8FE2)
        if shell.logic:
            struct.pack_into("<IIII", space, 0x100, 0x1000B, 0x01000020, TABLE, 0)
        else:
            # Any extended capability will do.
            struct.pack_into("<III", space, 0x100, 0x10003, 1, 0)
        return space

    def region_size(self, region: int) -> int:
        if region == CONFIG_REGION:
            return CONFIG_SIZE
        return BAR_SIZES[region] if region in self.bars else 0

    def read(self, region: int, offset: int, count: int) -> bytes:
        if region == CONFIG_REGION:
            return bytes(self.config[offset : offset + count])
        words = [self.bars[region].read(at) for at in range(offset & ~3, offset + count, 4)]
        return struct.pack(f"<{len(words)}I", *words)[offset % 4 :][:count]

    def write(self, region: int, offset: int, data: bytes) -> None:
        if region != CONFIG_REGION:
            for start in range(0, len(data), 4):
                word = int.from_bytes(data[start : start + 4], "little")
                self.bars[region].write(offset + start, word)
        # QEMU keeps the addresses of the BARs, and the status register is not to be written.
        elif not 0x10 <= offset < 0x34 and offset != 6:
            self.config[offset : offset + len(data)] = data
