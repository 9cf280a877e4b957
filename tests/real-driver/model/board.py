"""The programmable logic of an emulated edge board, which is one compute unit.

QEMU has no device for it. So the unit's registers lie in a part of the memory that the guest's
kernel leaves alone, and this process watches them through the file that holds that memory.
"""

import mmap
import time
from pathlib import Path

from . import unit

# QEMU's `virt` machine has its memory at this address.
MEMORY = 0x4000_0000
UNIT = 0xA000_0000


def serve(path: Path) -> None:
    """Runs until it is ended. Prints a line for each kernel that is started."""
    with path.open("r+b") as file:
        memory = memoryview(mmap.mmap(file.fileno(), 0))

    def word(address: int) -> memoryview:
        return memory[address - MEMORY :][:4].cast("I")

    control = word(UNIT)
    control[0] = unit.IDLE
    while True:
        if control[0] & unit.START:
            print("start", flush=True)
            unit.add_vectors(lambda offset: word(UNIT + offset)[0], word)
            control[0] = unit.DONE | unit.IDLE | unit.READY
        time.sleep(0.01)
