"""The rows of a table as text, in a compiled loop.

pandas and XlsxWriter make a Python call for each cell. That takes longer than finding the nuclei
does, and holds the GIL.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd

ROWS_AT_ONCE = 10_000
DIGITS = 10
LONGEST_NUMBER = len("-1.234567891e-123")
_NUMBER = -1
"""In place of a text's index."""
_POWERS = np.array([float(f"1e{n}") for n in range(309)])
_ZERO, _TEN = np.uint64(ord("0")), np.uint64(10)
_POINT, _MINUS, _PLUS, _E = b".-+e"


class Layout(NamedTuple):
    """How the rows of a format are written."""

    cell: Callable[[object], str]
    """Any value that is not a plain number."""
    around: Sequence[tuple[str, str]]
    """For each column, what stands before and after a number."""
    between: str
    end: str


def rows_as_text(table: pd.DataFrame, layout: Layout) -> Iterator[bytes]:
    """In UTF-8, some thousands at a time. Numbers are as "%.10g" gives them; integers are whole."""
    for first in range(0, len(table) if table.shape[1] else 0, ROWS_AT_ONCE):
        piece = table.iloc[first : first + ROWS_AT_ONCE]
        texts = [layout.between, layout.end, *(text for pair in layout.around for text in pair)]
        numbers = np.zeros(piece.shape[::-1])
        codes = np.full(piece.shape[::-1], _NUMBER, np.int32)
        for i, (_, column) in enumerate(piece.items()):
            if _is_numeric(column):
                numbers[i] = column.to_numpy()
                if (odd := ~np.isfinite(numbers[i])).any():
                    values, indices = np.unique(numbers[i, odd], return_inverse=True)
                    codes[i, odd] = indices + len(texts)
                    texts += map(layout.cell, values.tolist())
            elif column.dtype == object:  # It may mix True and 1, which hash alike.
                codes[i] = np.arange(len(column)) + len(texts)
                texts += map(layout.cell, column.to_numpy())
            else:
                indices, values = pd.factorize(column)
                codes[i] = indices + 1 + len(texts)
                texts += map(layout.cell, [None, *values])
        yield _filled(numbers, codes, [text.encode() for text in texts])


def _is_numeric(column: pd.Series) -> bool:
    kind = column.dtype.kind if isinstance(column.dtype, np.dtype) else "pandas' own"
    if kind in ("i", "u"):
        return bool((np.abs(column.to_numpy(float)) < 10**DIGITS).all())
    return kind == "f"


def _filled(numbers: np.ndarray, codes: np.ndarray, texts: list[bytes]) -> bytes:
    lengths, (columns, rows) = np.array([len(text) for text in texts]), codes.shape
    each_row = columns * (LONGEST_NUMBER + lengths[0]) + lengths[1 : 2 + 2 * columns].sum()
    out = np.empty(rows * each_row + lengths[codes[codes != _NUMBER]].sum(), np.uint8)
    letters, bounds = np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *lengths])
    return out[: _fill(out, numbers, codes, letters, bounds)].tobytes()


@numba.njit(nogil=True, cache=True)
def _fill(
    out: np.ndarray,
    numbers: np.ndarray,
    codes: np.ndarray,
    letters: np.ndarray,
    bounds: np.ndarray,
) -> int:
    """How much of `out` the rows take. Text i is `letters[bounds[i] : bounds[i + 1]]`."""

    # Functions of their own would count references to the arrays, for as long as all else takes.
    def put_text(at: int, text: int) -> int:
        for i in range(bounds[text], bounds[text + 1]):
            out[np.uint64(at)], at = letters[np.uint64(i)], at + 1
        return at

    def put_digits(at: int, count: int, digits: int) -> int:
        left = np.uint64(digits)
        for i in range(count):
            out[np.uint64(at + count - 1 - i)], left = _ZERO + left % _TEN, left // _TEN
        return at + count

    at, (columns, rows) = 0, codes.shape
    for row in range(rows):
        for column in range(columns):
            text = codes[column, row]
            if text == _NUMBER:
                at, text = put_text(at, 2 + 2 * column), 3 + 2 * column
                if numbers[column, row] < 0:
                    out[at], at = _MINUS, at + 1
                digits, exponent = _rounded(abs(numbers[column, row]))
                plain = -4 <= exponent < DIGITS
                decimals = DIGITS - 1 - exponent * plain
                while decimals and digits % 10 == 0:
                    digits, decimals = digits // 10, decimals - 1
                whole, fraction = divmod(digits, int(_POWERS[decimals]))
                at = put_digits(at, 1 + max(exponent * plain, 0), whole)
                if decimals:
                    out[at] = _POINT
                    at = put_digits(at + 1, decimals, fraction)
                if not plain:
                    out[at], out[at + 1] = _E, _MINUS if exponent < 0 else _PLUS
                    at = put_digits(at + 2, 2 + (abs(exponent) >= 100), abs(exponent))
            at = put_text(put_text(at, text), 0 + (column == columns - 1))
    return at


@numba.njit(inline="always")
def _rounded(number: float) -> tuple[int, int]:
    """Its first ten digits, and the power of ten of the first."""
    exponent = int(np.floor(np.log10(number))) if number else 0
    shift = DIGITS - 1 - exponent
    if shift >= len(_POWERS):
        number, shift = number * 1e100, shift - 100
    digits = int(np.rint(number * _POWERS[shift] if shift > 0 else number / _POWERS[-shift]))
    return (digits // 10, exponent + 1) if digits == 10**DIGITS else (digits, exponent)
