"""The numbers of a database's instances, which failovers leave with gaps."""

from collections.abc import Collection


def instance_numbers(
    existing: Collection[int], primary: int | None, last_made: int, wanted: int
) -> list[int]:
    """The primary first. Numbers are never used twice, and the highest standby goes first."""
    kept = sorted(existing, key=lambda number: (number != primary, number))[:wanted]
    first_new = max([last_made, *existing]) + 1
    return [*kept, *range(first_new, first_new + wanted - len(kept))]
