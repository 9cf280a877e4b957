"""python3 -m model firmware DIR        writes the shells' files, for the guest's /lib/firmware
python3 -m model cards DIR KIND...   serves function F of card N to QEMU at the socket DIR/N.F
python3 -m model logic FILE          is the logic of a board whose memory QEMU keeps in FILE
"""

import sys
from pathlib import Path

from . import board, firmware, vfio_user
from .card import Card
from .function import Function
from .shells import SHELLS


def serve_cards(folder: Path, kinds: list[str]) -> None:
    functions = {}
    for number, kind in enumerate(kinds):
        card = Card(folder, number, SHELLS[kind])
        for index in range(card.shell.functions):
            functions[folder / f"{number}.{index}"] = Function(card, index)
    vfio_user.serve(functions)


match sys.argv[1:]:
    case ["firmware", folder]:
        firmware.write(Path(folder))
    case ["cards", folder, *kinds]:
        serve_cards(Path(folder), kinds)
    case ["logic", memory]:
        board.serve(Path(memory))
    case _:
        sys.exit(__doc__)
