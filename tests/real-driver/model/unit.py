"""Every compute unit is the test kit's vadd(int* in1, int* in2, int* out, unsigned int size)."""

from collections.abc import Callable

# These are bits of a unit's control register.
START = 1
DONE = 2
IDLE = 4
READY = 8
SPACING = 0x10000


def add_vectors(register: Callable[[int], int], memory: Callable[[int], memoryview]) -> None:
    """`register` reads the unit's word at an offset, and `memory` gives the word at an address."""
    in1, in2, out = (register(at) | register(at + 4) << 32 for at in (0x10, 0x1C, 0x28))
    for offset in range(0, 4 * register(0x34), 4):
        total = memory(in1 + offset)[0] + memory(in2 + offset)[0]
        memory(out + offset)[0] = total & 0xFFFFFFFF
