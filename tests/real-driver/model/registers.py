"""BAR 0 of each function. A register with no behaviour of its own reads what was last written."""

import struct
import time

from . import unit
from .card import Card
from .shells import (
    CALIBRATION,
    CLOCK_COUNTER,
    CLOCKS,
    FLASH,
    GATE,
    ICAP,
    LOGIC_UUID,
    MAILBOXES,
    PLATFORM_TYPE,
    ROM,
    TABLE,
    UNITS,
)

# These are bits of a mailbox's status.
EMPTY = 1
CAN_SEND = 4
HAS_PACKET = 8


class Registers:
    """What both functions have: a mailbox, and the tables by which the driver finds the shell."""

    def __init__(self, card: Card, index: int) -> None:
        self.card = card
        self.index = index
        self.mailbox = MAILBOXES[index]
        self.words: dict[int, int] = {}
        shell = card.shell
        if shell.logic:
            entries = [(0x52, PLATFORM_TYPE), (0x53, self.mailbox)]
            if index == 0:
                entries.append((0x50, LOGIC_UUID))
            rows = [struct.pack("<BxHI8x", kind, at & 0xFFFF, at >> 16) for kind, at in entries]
            self.put(TABLE, struct.pack("<IIII", 0, 16 + 16 * len(rows), 16, 0) + b"".join(rows))
            self.put(LOGIC_UUID, bytes.fromhex(shell.logic)[::-1])
            self.words[PLATFORM_TYPE] = shell.platform
        elif shell.timestamp:
            head = struct.pack("<4sBB2xIIQ", b"xlnx", 10, 1, 0, 0, shell.timestamp)
            names = struct.pack("<64s64s", b"xcu200-fsgd2104-2-e", shell.name.encode())
            # There are four banks of 16 GiB. The only feature is "unified", so there is no
            # scheduler and no board controller.
            self.put(ROM, head + names + struct.pack("<BB6xQQ", 4, 16, 0, 1))

    def put(self, at: int, data: bytes) -> None:
        for place, (word,) in enumerate(struct.iter_unpack("<I", data)):
            self.words[at + 4 * place] = word

    def read(self, at: int) -> int:
        inbox = self.card.inboxes[self.index]
        if at == self.mailbox + 8:
            return inbox.popleft() if inbox else 0
        if at == self.mailbox + 0x10:
            return CAN_SEND | (0 if inbox else EMPTY) | (HAS_PACKET if len(inbox) >= 16 else 0)
        return self.words.get(at, 0)

    def write(self, at: int, value: int) -> None:
        if at == self.mailbox:
            self.card.inboxes[1 - self.index].append(value)
        self.words[at] = value


class UserRegisters(Registers):
    """The user function has the compute units. A kernel is done as soon as it starts."""

    def read(self, at: int) -> int:
        if at == self.mailbox + 0x10 and self.card.is_held:
            self.card.is_held = self.card.setting("hold") is not None
            return EMPTY | CAN_SEND
        if at < UNITS or at % unit.SPACING:
            return super().read(at)
        state = self.words.get(at, unit.IDLE)
        self.words[at] = state & ~unit.READY
        return state

    def write(self, at: int, value: int) -> None:
        if at < UNITS or at % unit.SPACING:
            super().write(at, value)
        elif value & unit.START:
            self.card.journal(f"start {at:#x}")
            if self.card.setting("hang") is not None:
                self.words[at] = unit.START
                return
            # A mailbox and a counted restart have three control registers before the arguments.
            base = at if self.card.setting("mailboxes") is None else at + 12
            unit.add_vectors(
                lambda offset: self.words.get(base + offset, 0),
                lambda address: self.card.memory(address, 4)[0].cast("I"),
            )
            self.words[at] = unit.DONE | unit.IDLE | unit.READY
        else:
            self.words[at] = unit.IDLE


class ManagementRegisters(Registers):
    """The management function has the programming port, its gate, the clocks and the flash."""

    def __init__(self, card: Card, index: int) -> None:
        super().__init__(card, index)
        self.to_flash: list[int] = []
        self.from_flash: list[int] = []
        self.programmed_words = 0
        self.calibrated_at = 0.0
        self.words[GATE + 8] = 3
        for clock in CLOCKS:
            # Each clock is locked at 300 MHz.
            self.words.update({clock + 4: 1, clock + 0x200: 0x0C01, clock + 0x208: 4})

    def read(self, at: int) -> int:
        if at == CALIBRATION:
            return int(time.monotonic() >= self.calibrated_at)
        if at == CLOCK_COUNTER:
            return 2  # The measurement is done.
        if at in (CLOCK_COUNTER + 8, CLOCK_COUNTER + 12):
            return self.kilohertz(CLOCKS[(at - CLOCK_COUNTER - 8) // 4])
        if at == ICAP + 0x10C:
            return 0  # Every write has finished.
        if at == ICAP + 0x110:
            return self.finish_download()
        if at == ICAP + 0x114:
            return 0x3F  # This is the room in the queue.
        if at == FLASH + 0x64:
            # The bits say that nothing was received, that nothing waits to be sent, and that there
            # is no room to send.
            is_full = len(self.to_flash) >= 256
            return (not self.from_flash) | (not self.to_flash) << 2 | is_full << 3
        if at == FLASH + 0x6C:
            return self.from_flash.pop(0)
        return super().read(at)

    def write(self, at: int, value: int) -> None:
        if at == ICAP + 0x100:
            self.programmed_words += 1
        elif at == FLASH + 0x68:
            self.to_flash.append(value & 0xFF)
        elif at == FLASH + 0x60:
            self.control_flash(value)
            value &= ~0x60
        elif at == GATE:
            self.words[GATE + 8] = value
            self.programmed_words = 0
        super().write(at, value)

    def kilohertz(self, clock: int) -> int:
        """A clock multiplies and divides 100 MHz. Two of its factors have a part in thousandths."""
        first = self.words[clock + 0x200]
        second = self.words[clock + 0x208]
        multiplier = (first >> 8 & 0xFF) + (first >> 16 & 0x3FF) / 1000
        divisor = (first & 0xFF) * ((second & 0xFF) + (second >> 8 & 0x3FF) / 1000)
        return round(100_000 * multiplier / divisor)

    def control_flash(self, control: int) -> None:
        """The flash chip tells its make and size, and otherwise reads as zeros."""
        resets_queues = control & 0x60
        is_held_back = control & 0x100
        if resets_queues:
            self.to_flash = []
            self.from_flash = []
        elif self.to_flash and not is_held_back:
            answer = [0, 0x20, 0xBB, 0x21] if self.to_flash[0] == 0x9F else []
            self.from_flash += (answer + [0] * 256)[: len(self.to_flash)]
            self.to_flash = []

    def finish_download(self) -> int:
        """Returns the status of the programming port."""
        finished = 5
        is_gate_open = self.words[GATE + 8]
        if is_gate_open:
            return finished
        if self.card.setting("fail") is not None:
            return 0
        self.card.journal(f"programmed {4 * self.programmed_words} bytes")
        self.card.is_held = self.card.setting("hold") is not None
        self.calibrated_at = time.monotonic() + float(self.card.setting("delay") or 0)
        return finished
