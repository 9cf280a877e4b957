"""Models of an Alveo card and of a board's logic, just deep enough for XRT's real kernel drivers.

They show what the drivers do, and say nothing of the silicon. `docs/tested.md` lists what they lack.
"""
