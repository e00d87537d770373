"""The numbers of a database's instances, which failovers leave with gaps."""

from collections.abc import Collection
from itertools import count, islice


def instance_numbers(
    existing: Collection[int], primary: int | None, last_made: int, wanted: int
) -> list[int]:
    """The primary first. The highest standby goes first, and new ones come after `last_made`."""
    kept = sorted(existing, key=lambda number: (number != primary, number))[:wanted]
    free = (number for number in count(last_made + 1) if number not in existing)
    return [*kept, *islice(free, wanted - len(kept))]
