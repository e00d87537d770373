"""Selectors in kubectl's `-l` syntax: `app=web,tier in (a,b),!canary,cores>8`."""

import re

from podgrid.engine.errors import InputError
from podgrid.engine.model.selectors import Requirement, Selector

_WORD = r"[^\s=!<>(),]"
_REQUIREMENT = re.compile(
    rf"!\s*(?P<absent>{_WORD}+)"
    rf"|(?P<key>{_WORD}+)(?:\s*(?P<sign>==|=|!=|>|<)\s*(?P<value>{_WORD}*)"
    r"|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)
# A bracket that is never closed takes the rest, so that the message quotes all of it.
_CLAUSE = re.compile(r"((?:[^,(]|\([^)]*\)?)*),?")
_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", ">": "Gt", "<": "Lt"}
_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_PREFIX = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_NAME_RULE = "up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def parse_selector(text: str) -> Selector:
    """Blank text selects everything, as in kubectl."""
    text = text.strip()
    if text.endswith(",") and text.count("(") == text.count(")"):
        raise InputError("expected another label after the last comma")
    clauses = [found[1].strip() for found in _CLAUSE.finditer(text) if found[0]]
    return Selector(tuple(map(_requirement, clauses)))


def checked_key(key: str) -> str:
    prefix, slash, name = key.rpartition("/")
    if slash and (len(prefix) > 253 or not _PREFIX.fullmatch(prefix)):
        raise InputError(f"{key!r} is not a label key: before '/' comes a lower-case domain")
    if not _NAME.fullmatch(name):
        raise InputError(f"{key!r} is not a label key: its name takes {_NAME_RULE}")
    return key


def _checked_value(value: str) -> str:
    if value and not _NAME.fullmatch(value):
        raise InputError(f"{value!r} is not a label value, which takes {_NAME_RULE}")
    return value


def _requirement(clause: str) -> Requirement:
    found = _REQUIREMENT.fullmatch(clause)
    if not found:
        raise InputError(_diagnosis(clause))
    if found["absent"]:
        return Requirement(checked_key(found["absent"]), "DoesNotExist")
    if not found["sign"] and not found["word"] and ":" in clause:
        raise InputError(_diagnosis(clause))
    key = checked_key(found["key"])
    if found["word"]:
        values = (_checked_value(value.strip()) for value in found["values"].split(","))
        operator = "In" if found["word"] == "in" else "NotIn"
        return Requirement(key, operator, tuple(dict.fromkeys(values)))
    if not found["sign"]:
        return Requirement(key, "Exists")
    requirement = Requirement(key, _OPERATORS[found["sign"]], (_checked_value(found["value"]),))
    if not requirement.well_formed:
        raise InputError(f"{clause!r} needs a whole number after {found['sign']}")
    return requirement


def _diagnosis(clause: str) -> str:
    if not clause:
        return "expected a label before each comma"
    if clause.count("(") > clause.count(")"):
        return f"{clause!r} lacks its closing bracket"
    if ":" in clause:
        return f"{clause!r}: write key=value, with no colon"
    return f"{clause!r} is none of key=value, key!=value, key in (a,b), key notin (a,b), key, !key"
