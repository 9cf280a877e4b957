"""What the two PCI functions of a card share.

A test steers card N with files in the folder of the sockets. `N.delay` holds the seconds that a
download takes, and the driver gives up after ten. While `N.fail` exists, the programming port never
finishes. While `N.hold` exists, the user function does not hear that a download has ended, and it waits
50 seconds for that. While `N.hang` exists, a unit that is started never finishes. `journal` gets a line
for each bitstream that reaches a card, and for each kernel that is started.
"""

from collections import deque
from pathlib import Path

from .shells import Shell

PAGE = 4096


class Card:
    def __init__(self, folder: Path, number: int, shell: Shell) -> None:
        self.folder = folder
        self.number = number
        self.shell = shell
        self.inboxes: tuple[deque[int], deque[int]] = (deque(), deque())
        self.is_held = False
        self.pages: dict[int, bytearray] = {}

    def setting(self, name: str) -> str | None:
        path = self.folder / f"{self.number}.{name}"
        return path.read_text() if path.exists() else None

    def journal(self, entry: str) -> None:
        with (self.folder / "journal").open("a") as file:
            file.write(f"{self.number} {entry}\n")

    def memory(self, address: int, size: int) -> list[memoryview]:
        """Returns the card's memory at an address, as a piece for each page."""
        pieces = []
        while size:
            number, start = divmod(address, PAGE)
            if number not in self.pages:
                self.pages[number] = bytearray(PAGE)
            piece = memoryview(self.pages[number])[start : start + size]
            pieces.append(piece)
            address += len(piece)
            size -= len(piece)
        return pieces
