"""Addresses of fields inside a manifest, and changes at an address that leave the rest shared."""

from typing import Any

Json = dict[str, Any]
FieldPath = tuple[str | int, ...]


def format_path(path: FieldPath) -> str:
    """Spell a path as Kubernetes does: `spec.tolerations[0].key`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def value_at(tree: Any, path: FieldPath, default: Any = None) -> Any:
    for step in path:
        if isinstance(tree, dict):
            if step not in tree:
                return default
        elif not (isinstance(tree, list) and isinstance(step, int)) or step >= len(tree):
            return default
        tree = tree[step]
    return tree


def with_value(tree: Any, path: FieldPath, value: Any) -> Any:
    """Return a copy with `value` at `path`, making parents as needed.

    An index at the end of a list appends. None deletes the entry.
    """
    if not path:
        return value
    if value is None and value_at(tree, path) is None:
        return tree
    step = path[0]
    child = with_value(value_at(tree, (step,)), path[1:], value)
    if isinstance(step, int):
        items = list(tree) if isinstance(tree, list) else []
        items[step : step + 1] = [] if child is None else [child]
        return items
    entries = dict(tree) if isinstance(tree, dict) else {}
    if child is None:
        del entries[step]
    else:
        entries[step] = child
    return entries


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def is_only_field(body: Json, path: FieldPath) -> bool:
    """Whether removing it empties a mapping that can go too: not `spec`, and not a list's entry."""
    return len(path) > 2 and isinstance(path[-2], str) and len(value_at(body, path[:-1])) == 1


def path_end(path: FieldPath, names: int = 1) -> FieldPath:
    """The last so many field names, with their indexes."""
    starts = [index for index, step in enumerate(path) if isinstance(step, str)]
    return path[min(starts[-names:], default=0) :]


def same(left: Any, right: Any) -> bool:
    """Equality as JSON sees it: unlike in Python, `true` is not 1."""
    return left is right or (left == right and _same_booleans(left, right))


def _same_booleans(left: Any, right: Any) -> bool:
    """Of two equal values."""
    if left is right:
        return True
    if isinstance(left, dict):
        return all(map(_same_booleans, left.values(), map(right.get, left)))
    if isinstance(left, list):
        return all(map(_same_booleans, left, right))
    return isinstance(left, bool) == isinstance(right, bool)
