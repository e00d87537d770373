"""An object before and after its edits, and how the two versions correspond."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from msgspec import Struct

from podgrid_engine.model.document import Document
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.paths import Json, same

# Past this many comparisons, changed list items are paired by position.
_MOST_COMPARISONS = 10_000


class Revision(Struct, frozen=True, eq=False):
    document: Document  # as it was loaded
    body: Json  # after all edits


def revisions_of(inventory: Inventory, edited: Iterable[Document]) -> list[Revision]:
    return [Revision(inventory.documents[each.key], each.body) for each in edited]


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def align(old: Sequence[Any], new: Sequence[Any]) -> list[tuple[int, int]]:
    """Pair, in order, the indexes of list items that stayed or were edited in place.

    An item that only changed its position is in no pair.
    """
    old_keys, new_keys = [_frozen(item) for item in old], [_frozen(item) for item in new]
    blocks = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes()
    changed = [block for block in blocks if block[0] != "equal"]
    left = {key for _, start, end, _, _ in changed for key in old_keys[start:end]}
    moved = left & {key for _, _, _, start, end in changed for key in new_keys[start:end]}
    pairs: list[tuple[int, int]] = []
    for tag, old_start, old_end, new_start, new_end in blocks:
        olds, news = range(old_start, old_end), range(new_start, new_end)
        if tag == "equal":
            pairs += zip(olds, news, strict=True)
        else:
            pairs += _most_alike(
                {i: old[i] for i in olds if old_keys[i] not in moved},
                {j: new[j] for j in news if new_keys[j] not in moved},
            )
    return pairs


def alike(old: Any, new: Any) -> bool:
    """Whether `new` is plausibly `old`, edited but at the same level."""
    if isinstance(old, dict) and isinstance(new, dict) and old and old.keys().isdisjoint(new):
        return False
    return type(old) is type(new) and (same(old, new) or _likeness(_facts(old), _facts(new)) >= 0.3)


def name_of(item: Any) -> str | None:
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else None


def origins(old: Sequence[Any], new: Sequence[Any]) -> dict[int, int]:
    """For each index of `new`, the index that its item had in `old`, even if it has moved."""
    unclaimed: dict[Any, list[int]] = defaultdict(list)
    for i, item in enumerate(old):
        unclaimed[name_of(item) or _frozen(item)].append(i)
    found = {
        j: indexes.pop(0)
        for j, item in enumerate(new)
        if (indexes := unclaimed[name_of(item) or _frozen(item)])
    }
    left = {i: old[i] for i in sorted(set(range(len(old))) - set(found.values()))}
    arrived = {j: item for j, item in enumerate(new) if j not in found}
    return found | {j: i for i, j in _most_alike(left, arrived)}


def rebase(written: Any, old: Any, new: Any) -> Any:
    """Make the change from `old` to `new` in `written`.

    `old` is how `written` was loaded, which may have added fields or left some out.
    """
    if same(old, new):
        return written
    if same(written, old):
        return new
    if isinstance(new, dict) and isinstance(written, dict):
        old = old if isinstance(old, dict) else {}
        revised = {key: rebase(written.get(key), old.get(key), new[key]) for key in new}
        unloaded = {key: written[key] for key in written if key not in old and key not in new}
        return {key: value for key, value in (revised | unloaded).items() if value is not None}
    if not isinstance(new, list) or not isinstance(written, list):
        return new
    old = old if isinstance(old, list) else []
    items, loaded_from = list(new), origins(written, old)
    for j, i in origins(old, new).items():
        if i in loaded_from:
            items[j] = rebase(written[loaded_from[i]], old[i], new[j])
    for index in sorted(set(range(len(written))) - set(loaded_from.values())):
        items.insert(index, written[index])
    return items


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(_frozen(item) for item in value)
    return (bool, value) if isinstance(value, bool) else value


def _facts(value: Any) -> set[Any]:
    """The keys and scalars of a value, whatever their depth."""

    def walk(key: str, item: Any) -> Iterator[Any]:
        if isinstance(item, dict):
            for name, child in item.items():
                yield name
                yield from walk(name, child)
        elif isinstance(item, list):
            for child in item:
                yield from walk(key, child)
        else:
            yield key, item

    return set(walk("", value))


def _likeness(old: set[Any], new: set[Any]) -> float:
    return len(old & new) / (len(old | new) or 1)


def _most_alike(old: dict[int, Any], new: dict[int, Any]) -> list[tuple[int, int]]:
    """The pairs, in order, whose likeness adds up to the most."""
    if len(old) * len(new) > _MOST_COMPARISONS:
        return list(zip(old, new, strict=False))
    new_facts = {j: _facts(item) for j, item in new.items()}
    best: list[tuple[float, list[tuple[int, int]]]] = [(0.0, [])] * (len(new) + 1)
    for i, item in old.items():
        facts, row = _facts(item), [best[0]]
        for column, j in enumerate(new):
            score, pairs = best[column]
            # The constant prefers editing an unlike item to removing it and adding another.
            paired = (score + _likeness(facts, new_facts[j]) + 0.001, [*pairs, (i, j)])
            row.append(max(row[-1], best[column + 1], paired, key=lambda option: option[0]))
        best = row
    return best[-1][1]
