"""People's names: which are allowed, and which differ only in how they are written."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from fastface.errors import InputError, InputTypeError

NAME_BYTES = 256
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def checked_name(name: Any) -> str:
    """A name as it is stored: composed Unicode, without spaces around it."""
    if not isinstance(name, str):
        raise InputTypeError(f"a name must be text, not {type(name).__name__}")
    stored = tidy(name)
    if not stored or _UNPRINTABLE.search(stored) or len(stored.encode()) > NAME_BYTES:
        raise InputError(
            f"a name must be 1 to {NAME_BYTES} bytes of printable text, not {name[:80]!r}"
        )
    return stored


def tidy(name: str) -> str:
    """`checked_name`, without the check."""
    return unicodedata.normalize("NFC", name).strip()


def require_one_spelling(subjects: Iterable[str], enrolled: Iterable[str]) -> None:
    """Refuse a site's subject that is another name but for case, accents, spaces or punctuation.

    One person under two names would count as their own impostor. Names that are both enrolled are
    known to be two people's.
    """
    enrolled = set(enrolled)
    known = {_skeleton(name): name for name in enrolled}
    for subject in sorted(set(subjects) - enrolled):
        other = known.setdefault(_skeleton(subject), subject)
        if other != subject:
            where = "the enrolled name" if other in enrolled else "its subject"
            raise InputError(
                f"the site's subject {subject!r} and {where} {other!r} differ only in how they "
                "are written: give one person one name (fastface rename), or two people two"
            )


def _skeleton(name: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    return re.sub(r"(?<!\d)[\s_.,'-]+|[\s_.,'-]+(?!\d)", "", plain)  # 1-12 is not 11-2
