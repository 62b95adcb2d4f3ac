"""Find columns by name."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from daskrr.table.format import excerpt


def find_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """For each of `wanted` that is there, its own name, or the only one that differs in just case or spaces."""
    wanted, present = list(wanted), set(names)
    found = {name: name for name in wanted if name in present}
    if len(found) < len(set(wanted)):
        absent, spare = _by_key(set(wanted) - present), _by_key(present - set(wanted))
        found |= {own[0]: spare[key][0] for key, own in absent.items() if len(own) == len(spare.get(key, ())) == 1}
    return found


def near_names(name: str, names: Iterable[str]) -> list[str]:
    groups = _by_key(names)
    return [own for key in difflib.get_close_matches(_key(name), groups) for own in sorted(groups[key])]


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return ", ".join(excerpt(name) for name in names[:12]) + more


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").split())


def _by_key(names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_key(name), []).append(name)
    return groups
