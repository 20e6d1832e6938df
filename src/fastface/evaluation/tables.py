"""A titled table of text, for the terminal and for the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    """Rows of cells under a header."""

    title: str
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of_rates(cls, title: str, corner: str, rates: Mapping[str, Mapping[Any, float]]) -> Table:
        """A row of percentages for each name, and a column for each inner key."""
        columns = list(dict.fromkeys(key for row in rates.values() for key in row))
        rows = [
            [name, *(percent(row[key]) if key in row else "-" for key in columns)]
            for name, row in rates.items()
        ]
        return cls(title, [corner, *map(cls.heading, columns)], rows)

    @staticmethod
    def heading(value: Any) -> str:
        """A label's value as a column's name."""
        return f"{value:g}" if isinstance(value, float) else str(value)

    def is_numeric(self, column: int) -> bool:
        """Should the column be aligned on the right?"""
        return column > 0 and all(row[column][:1] in "0123456789+-" for row in self.rows)

    def __str__(self) -> str:
        columns = []
        for place, cells in enumerate(zip(self.header, *self.rows, strict=True)):
            align = str.rjust if self.is_numeric(place) else str.ljust
            columns.append([align(cell, max(map(len, cells))) for cell in cells])
        return "\n".join([self.title, *("  ".join(c).rstrip() for c in zip(*columns, strict=True))])


def percent(rate: float) -> str:
    """A fraction as a percentage, without the sign."""
    return f"{100 * rate:.2f}"
