"""Runs `vadd` from the folder `bins` on every card that can run it."""

import numpy as np
import xclmatch

with xclmatch.load("vadd", "bins") as cards:
    for card in cards:
        ones, sums = np.ones(1024, np.int32), np.zeros(1024, np.int32)
        card.launcher().run(ones, ones, sums, size=1024)
        assert (sums == 2).all()
        print(card.address, "ran", card.path)
