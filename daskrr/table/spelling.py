"""Which spellings are one value.

Spaces and Unicode forms never tell two values apart. Letter case and the form of a number do, if training had both.
"""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from daskrr.table.format import GAP_WORDS

#: The places of a value that no known one fits, and of one that several fit.
UNSEEN, SEVERAL = -1, -2
TRUE, FALSE = ("1", "true", "yes", "t", "y"), ("0", "false", "no", "f", "n")

_SPACES = dict.fromkeys([0xA0, 0x2007, 0x2009, 0x202F, 0x3000], " ") | dict.fromkeys([0x200B, 0xFEFF])
_MARKS = str.maketrans("‘’“”–—−", "''\"\"---")
#: Each leaves one form of a number or of a time.
_REWRITES = (
    (r"^(?:\+|(-))?0*(\d+)$|^(?:\+|(-))?0*(\d*)(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2\3\4\5"),
    (r"^(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d)", r"\1 \2"),
    (r"^((?:\d{4}-\d\d-\d\d )?\d\d:\d\d):00(?:\.0+)?$", r"\1"),
    (r"^(\d{4}-\d\d-\d\d) 00:00$", r"\1"),
)


def mask(flags: Any) -> np.ndarray:
    """Arrow's booleans as NumPy's, with null as false."""
    return np.asarray(flags.fill_null(False), dtype=bool)


def only(text: pa.Array, keep: Any) -> pa.Array:
    """`text` with null wherever `keep` is false."""
    return pc.if_else(keep, text, pa.scalar(None, text.type))


def as_text(spellings: Any) -> pa.Array:
    return (
        spellings.cast(pa.large_string()) if isinstance(spellings, pa.Array) else pa.array(spellings, pa.large_string())
    )


def spell(value: Any) -> str | None:
    """1, 1.0 and "1" are one value, since a gap elsewhere in a column turns its integers into floats."""
    if type(value) is str:
        return value
    if pd.isna(value):
        return None
    if isinstance(value, float | np.floating):
        return str(int(value)) if value.is_integer() else str(float(value))
    return datetime.isoformat(value, " ") if type(value) is datetime else str(value)


def tidy(text: pa.Array) -> pa.Array:
    """In Unicode's composed form, with ordinary spaces and none at the ends. An empty cell becomes null."""
    text = _mend(text, pc.invert(pc.string_is_ascii(text)), _composed)
    text = pc.utf8_trim_whitespace(text)
    empty = pc.equal(pc.binary_length(text), 0)
    return only(text, pc.invert(empty)) if empty.true_count else text


def loosened(text: pa.Array) -> pa.Array:
    """What is left of tidy text without letter case and the forms of numbers and times. A gap becomes null."""
    text = only(text, pc.invert(pc.is_in(text, as_text(GAP_WORDS))))
    text = pc.ascii_lower(_mend(text, pc.invert(pc.string_is_ascii(text)), _folded))
    text = _mend(text, pc.match_substring(text, "  "), lambda cell: re.sub(" +", " ", cell))
    numeric = pc.match_substring_regex(text, r"^[-+.\d][-+.\d:te ]*$")
    if not numeric.true_count:
        return text
    forms = text.filter(numeric)
    exponent = pc.match_substring_regex(forms, r"^[-+]?\d+(?:\.\d+)?e[-+]?\d\d?$")
    forms = _mend(forms, exponent, lambda cell: f"{Decimal(cell):f}")
    for pattern, rewrite in _REWRITES[: 1 + 3 * bool(pc.match_substring(forms, ":").true_count)]:
        forms = pc.replace_substring_regex(forms, pattern, rewrite)
    forms = pc.if_else(pc.is_in(forms, as_text(["", "-", "-0"])), pa.scalar("0", forms.type), forms)
    is_mark = pc.is_in(text.filter(numeric), as_text(["-", "+", ".", "-.", "+."]))
    return pc.replace_with_mask(text, numeric.fill_null(False), pc.if_else(is_mark, text.filter(numeric), forms))


def _composed(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.translate(_SPACES))


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold().translate(_MARKS)


def _mend(text: pa.Array, which: pa.Array, change: Any) -> pa.Array:
    """Apply a Python function to the few cells that need it."""
    if not which.true_count:
        return text
    changed = pa.array(map(change, text.filter(which).to_pylist()), text.type)
    return pc.replace_with_mask(text, which.fill_null(False), changed)


class Vocabulary:
    """Known values, and the place of any spelling among them."""

    def __init__(self, known: Sequence[str | None]) -> None:
        self.known = known

    def exact(self, spellings: Any) -> np.ndarray:
        """Of a list, or of Arrow's text. A dict is the quicker for a few, since Arrow hashes the known ones anew."""
        if isinstance(spellings, pa.Array) and 4 * len(spellings) > len(self.known):
            return pc.index_in(as_text(spellings), self._text).fill_null(UNSEEN).to_numpy().astype(np.intp)
        own, get = spellings.to_pylist() if isinstance(spellings, pa.Array) else spellings, self.places.get
        return np.array([get(spelling, UNSEEN) for spelling in own], np.intp)

    def find(self, spellings: Any) -> np.ndarray:
        """A spelling that is not known as it stands takes the place of the one value that it loosely matches."""
        places = self.exact(spellings)
        missed = np.flatnonzero(places == UNSEEN)
        if len(missed):
            text, (keys, meant) = tidy(as_text(spellings).take(missed)), self._loose
            found = self.exact(text)
            places[missed] = np.where(found == UNSEEN, meant[keys.exact(loosened(text))], found)
        return places

    @cached_property
    def places(self) -> dict[str | None, int]:
        return {value: place for place, value in enumerate(self.known)}

    @cached_property
    def _text(self) -> pa.Array:
        return as_text(self.known)

    @cached_property
    def _loose(self) -> tuple["Vocabulary", np.ndarray]:
        """The loosened spellings, and the place that each stands for."""
        places: dict[str | None, int] = {}
        for place, key in enumerate(loosened(tidy(self._text)).to_pylist()):
            places[key] = SEVERAL if key in places else place
        # "N" is "no" only among booleans, and not beside "S".
        if all(key is None or key in TRUE + FALSE for key in places):
            for forms in TRUE, FALSE:
                own = [places[key] for key in forms if key in places]
                places = dict.fromkeys(forms if own else (), own[0] if len(own) == 1 else SEVERAL) | places
        return Vocabulary(list(places)), np.array([*places.values(), UNSEEN], np.intp)
