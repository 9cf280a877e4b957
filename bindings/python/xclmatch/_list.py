"""The list that a load gives."""

from __future__ import annotations

from typing import TYPE_CHECKING, List, Protocol, TypeVar

from ._native import Problem

if TYPE_CHECKING:
    from typing_extensions import Self


class _Closable(Protocol):
    def close(self) -> None: ...


_Card = TypeVar("_Card", bound=_Closable)


class CardList(List[_Card]):
    failures: dict[str, str]
    """By address, the cards that failed while others served every kernel."""
    warnings: list[Problem]
    """The doubts that did not stop the call, such as an old file that is damaged or a busy card."""

    def close(self) -> None:
        """Releases each card's launchers, buffers and handles, and then its lease."""
        for card in self:
            card.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
