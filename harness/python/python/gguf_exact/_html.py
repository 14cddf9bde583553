"""Tables for Jupyter."""

import html
import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_MOST_ROWS = 1000

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 80


def brief(value: Any) -> str:
    """The start and end of a long string, or the first items of a list."""
    return _BRIEF.repr(value) + (f" ({len(value):,} items)" if isinstance(value, list) else "")


def text(value: object) -> str:
    return html.escape(str(value).encode(errors="backslashreplace").decode())


def table(heading: Iterable[str], items: Sequence[_Item], cells: Callable[[_Item], Iterable[object]]) -> str:
    def row(tag: str, values: Iterable[object]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{text(value)}</{tag}>' for value in values) + "</tr>"

    rows = [row("th", heading), *(row("td", cells(item)) for item in items[:_MOST_ROWS])]
    if len(items) > _MOST_ROWS:
        rows.append(row("td", [f"and {len(items) - _MOST_ROWS:,} more"]))
    return f"<table>{''.join(rows)}</table>"
