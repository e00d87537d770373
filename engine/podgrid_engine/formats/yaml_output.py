"""YAML that kubectl reads back as the same values."""

import io
import re
from functools import lru_cache
from typing import Any

from podgrid_engine.formats.yaml_scalars import resolve
from podgrid_engine.support import shortcuts

# Such a word needs no quotes in any version of YAML, unless it reads as a boolean or a null.
_WORD = re.compile(r"[A-Za-z][\w./-]{0,99}", re.ASCII)


def dump_yaml(value: Any) -> str:
    """Block style in the given order, with quotes wherever kubectl would not read a string."""
    is_mapping = shortcuts.enabled and type(value) is dict and value
    return (is_mapping and _block(value, "")) or _emitted(value)


def _block(value: dict[Any, Any] | list[Any], indent: str) -> str | None:
    """ruamel takes 5 ms for a Deployment, so it is asked only how to write each scalar.

    None if a key or a value needs more than a place on one line.
    """
    parts, is_list = list[str](), isinstance(value, list)
    for key, entry in enumerate(value) if isinstance(value, list) else value.items():
        if not (is_list or (type(key) is str and _is_word(key))):
            return None
        lead = f"{indent}-" if is_list else f"{indent}{key}:"
        if type(entry) in (dict, list) and entry:
            if is_list and type(entry) is list:
                return None
            inner = _block(entry, indent + "  " * (type(entry) is dict))
            text = inner and (f" {inner.lstrip(' ')}" if is_list else f"\n{inner}")
        elif type(entry) in (dict, list):
            text = f" {entry}\n"
        else:
            text = _scalar(entry) if type(entry) in (str, int, bool) else None
        if text is None:
            return None
        parts += lead, text
    return "".join(parts)


def _is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text)) and isinstance(resolve(text), str)


@lru_cache(maxsize=4096, typed=True)
def _scalar(value: str | int) -> str | None:
    """The rest of its line, after the key or the dash."""
    if type(value) is int or (type(value) is str and _is_word(value)):
        return f" {value}\n"
    return None if "\n" in str(value) else _emitted({"k": value}).removeprefix("k:")


def _emitted(value: Any) -> str:
    # Most runs write no YAML, and need not wait for this import.
    from ruamel.yaml import YAML
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

    def styled(item: Any) -> Any:
        if isinstance(item, dict):
            return {styled(key): styled(entry) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return list(map(styled, item))
        if not isinstance(item, str):
            return item
        if isinstance(resolve(item), str) and item.replace("\n", "").isprintable():
            if "\n" not in item:
                return str(item)
            # As a whole document, ruamel would not indent it, which kubectl requires.
            if item is not value and not item[0].isspace():
                return LiteralScalarString(item)
        return DoubleQuotedScalarString(item)

    emitter, text = YAML(), io.StringIO()
    emitter.width = 2**30
    emitter.dump(styled(value), text)
    return re.sub(r"(?<=\n)\.\.\.\n\Z", "", text.getvalue())
