"""The kinds of card, and where their registers lie."""

from dataclasses import dataclass
from enum import IntEnum


class Platform(IntEnum):
    RECOVERY_IMAGE = 0
    WHOLE_SHELL = 1
    BASE_PARTITION = 2


@dataclass(frozen=True)
class Shell:
    # The management function's PCI id. The user function has the next one.
    device: int
    name: str = ""
    # A shell with a logic UUID is found through a vendor capability.
    logic: str = ""
    interface: str = ""
    # A shell with a timestamp has a feature ROM and fixed addresses.
    timestamp: int = 0
    platform: Platform = Platform.WHOLE_SHELL
    functions: int = 2


SHELLS = {
    "u55c": Shell(
        0x505C,
        "xilinx_u55c_gen3x16_xdma_base_3",
        logic="97088961feaeda9152a21d9dfd63ccef",
        interface="b7ac1abe1e3e1cb686d5a81232452676",
    ),
    "u250-base": Shell(
        0x5004,
        "xilinx_u250_gen3x16_base_4",
        logic="f8dac62e49d9b0aae9fc6f260d9d0dfb",
        interface="807a580e5f507d48484d26c2217aa787",
        platform=Platform.BASE_PARTITION,
    ),
    "u200": Shell(0x5000, "xilinx_u200_xdma_201830_2", timestamp=1561465320),
    "recovery": Shell(0x505C, logic="0" * 31 + "1", platform=Platform.RECOVERY_IMAGE),
    "golden": Shell(0xD000, functions=1),
}

VENDOR = 0x10EE
SUBSYSTEM = 0x000E

# Timestamped shells dictate these offsets in BAR 0, and the other shells reuse them.
ICAP = 0x20000
GATE = 0x30000
CALIBRATION = 0x32000
FLASH = 0x40000
CLOCKS = (0x50000, 0x51000, 0x53000)
CLOCK_COUNTER = 0x52000
ROM = 0xB0000
MAILBOXES = (0x210000, 0x200000)
UNITS = 0x800000

# The vendor capability leads to a table, and the table to the two registers after it.
TABLE = 0x300000
LOGIC_UUID = 0x301000
PLATFORM_TYPE = 0x302000
