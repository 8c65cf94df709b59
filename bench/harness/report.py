"""Figures beside their targets."""

from typing import NamedTuple


class Line(NamedTuple):
    label: str
    value: str
    target: str
    verdict: str
    detail: str


class Report:
    def __init__(self) -> None:
        self._lines: list[Line] = []

    def figure(
        self,
        label: str,
        value: float,
        unit: str,
        *,
        at_most: float | None = None,
        at_least: float | None = None,
        detail: str = "",
    ) -> None:
        """Reports a figure. `unit` follows the number: "x", "%", " MB"."""
        target = verdict = ""
        if at_most is not None:
            target, verdict = f"at most {at_most:g}{unit}", "met" if value <= at_most else "MISSED"
        elif at_least is not None:
            target, verdict = f"at least {at_least:g}{unit}", "met" if value >= at_least else "MISSED"
        line = Line(label, f"{value:,.{2 if value < 100 else 0}f}{unit}", target, verdict, detail)
        self._lines.append(line)
        print("  ".join(filter(None, line)), flush=True)

    def print_summary(self) -> None:
        """Prints every figure again, as a Markdown table."""
        lines = [Line("Figure", "Measured", "Target", "", "From"), *self._lines]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, Line(*("-" * width for width in widths)))
        print()
        for line in lines:
            print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")
