"""Pieces of HTML. Every text that goes through them is escaped."""

from collections.abc import Sequence
from html import escape

MOST_ROWS = 200


def paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>' if style else f"<p>{escape(text)}</p>"


def section(title: str, content: str) -> str:
    return f"<h2>{escape(title)}</h2>{content}"


def folded(title: str, content: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{content}</details>"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""

    def line(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line(row, "td") for row in rows[1 : MOST_ROWS + 1])
    left_out = len(rows) - 1 - MOST_ROWS
    more = paragraph(f"And {left_out:,} more, in the result's CSV files.") if left_out > 0 else ""
    return f'<div class="table"><table>{line(rows[0], "th")}{body}</table></div>{more}'
