"""Flux's variables, and the blanks that scripts fill in before a file is applied."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from podgrid_engine.formats.yaml_text import ParseError, parse_yaml
from podgrid_engine.model.paths import FieldPath, format_path, value_at

Substitute = Callable[[str], str]

_VARIABLE = re.compile(
    r"\$(?P<escaped>\$)(?=\{)|\$\{(?P<length>#)?(?P<name>[A-Za-z_]\w*)"
    r"(?:(?P<operator>:?[=-]|:|\^\^?|,,?|##?|%%?|/[/#%]?)(?P<argument>(?:[^{}]|\{[^{}]*\})*))?\}"
)
_SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute"
PLACEHOLDER = re.compile(
    r"\$\{[^}\n]+\}|\$\(?[A-Z_][A-Z0-9_]+\)?|\{\{.*?\}\}|\{%.*?%\}|<%.*?%>|%\{.*?\}|#\{.*?\}"
    r"|<<?[A-Za-z][\w -]*>>?|\b__[A-Z]\w*__|%[A-Z_]+%|@[A-Z_]+@|^%[sdv]$"
    r"|\{[A-Z][A-Z0-9_]+\}"
)
# Elsewhere, such as in a command or an image, a placeholder changes nothing that is judged.
_JUDGED = {
    *("labels", "selector", "matchLabels", "namespace", "replicas", "minReplicas", "maxReplicas"),
    *("minAvailable", "maxUnavailable", "maxSurge", "parallelism", "completions", "schedule"),
    *("requests", "limits", "nodeSelector", "nodeName", "affinity", "tolerations", "taints"),
    *("topologySpreadConstraints", "requirements", "capacity", "ports", "instances"),
    *("storageClassName", "priorityClassName", "schedulerName", "runtimeClassName", "claimName"),
    "allowedTopologies",
}
_PLACEMENT_VALUE = re.compile(r"(?i)replicas$|replicaCount|affinity|topologySpread|Preset$")
_FILL_IN = "Fill it in, and pipe the result to podgrid check -f -"
_FREE_TEXT = {"annotations", "data", "stringData", "env", "openAPIV3Schema", "values"}


def substituted(text: str, variables: Mapping[str, str], complete: bool = False) -> str:
    """As Flux does it. Unless the variables are complete, an unknown one is left as it is."""

    def value(found: re.Match[str]) -> str:
        if found["escaped"]:
            return "$"
        name, operator = found["name"], found["operator"] or ""
        argument = _VARIABLE.sub(value, found["argument"] or "")
        if operator.endswith(("=", "-")):
            return variables.get(name) or argument
        if name not in variables and not complete:
            return found[0]
        given = variables.get(name, "")
        return str(len(given)) if found["length"] else _transformed(given, operator, argument)

    documents = re.split(r"(?m)^(?=---)", text)
    return "".join(each if _opts_out(each) else _VARIABLE.sub(value, each) for each in documents)


def sole_variable(value: Any) -> tuple[str, str] | None:
    """The name and the operator, if the value is one variable with at most a default."""
    found = _VARIABLE.fullmatch(value) if isinstance(value, str) else None
    if found and found["name"] and not found["length"]:
        operator = found["operator"] or ""
        return (found["name"], operator) if operator[-1:] in ("", "=", "-") else None
    return None


def _opts_out(document: str) -> bool:
    with suppress(ParseError):
        for body in parse_yaml(document) if _SUBSTITUTE in document else ():
            paths = (("metadata", among, _SUBSTITUTE) for among in ("labels", "annotations"))
            return any(value_at(body, each) == "disabled" for each in paths)
    return False


def _transformed(text: str, operator: str, argument: str) -> str:
    """The string functions that Flux has from the shell."""
    if operator.startswith(("^", ",")):
        end = 1 if len(operator) == 1 else len(text)
        return (text[:end].upper() if "^" in operator else text[:end].lower()) + text[end:]
    if operator == ":" and (numbers := re.fullmatch(r" ?(-?\d+)(?::(-?\d+))?", argument)):
        return text[int(numbers[1]) :][: int(numbers[2]) if numbers[2] else None]
    if operator.startswith(("#", "%")):
        cuts = [(text[:n], text[n:]) for n in range(len(text) + 1)]
        cuts = cuts if "#" in operator else [(tail, head) for head, tail in reversed(cuts)]
        rests = [rest for cut, rest in cuts if cut and fnmatchcase(cut, argument)] or [text]
        return rests[0 if len(operator) == 1 else -1]
    if operator.startswith("/"):
        old, new, *_ = (e.replace("\\/", "/") for e in re.split(r"(?<!\\)/", argument + "/"))
        pattern = "^" * (operator == "/#") + re.escape(old) + "$" * (operator == "/%")
        return re.sub(pattern, lambda _: new, text, count=0 if operator == "//" else 1)
    return text


def unfilled(value: Any, path: FieldPath = ()) -> tuple[FieldPath, str] | None:
    """The first placeholder in a field of an object that podgrid would judge."""
    if isinstance(value, str):
        is_name = path[-1:] == ("name",) and path[-3:-2] in ((), ("containers",))
        found = (is_name or _JUDGED.intersection(path)) and PLACEHOLDER.search(value)
        return (path, found[0]) if found else None
    if not isinstance(value, dict | list):
        return None
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        # The values of a selector's expression are a list, and those of a chart are not.
        if key in _FREE_TEXT and not (key == "values" and isinstance(inner, list)):
            continue
        if blank := unfilled(key, path) or unfilled(inner, (*path, key)):
            return blank
    return None


def has_placeholder(value: Any) -> bool:
    """Whether any value within has one, in whatever field."""
    if isinstance(value, dict | list):
        return any(map(has_placeholder, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and PLACEHOLDER.search(value) is not None


def unfilled_values(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    """The variables that are left in those of a chart's values whose names speak of placement."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from unfilled_values(inner, (*path, key))
    elif isinstance(value, str) and any(_PLACEMENT_VALUE.search(str(step)) for step in path):
        yield from ((path, each[0]) for each in _VARIABLE.finditer(value) if each["name"])


def why_unfilled(path: FieldPath, placeholder: str) -> str:
    return f"{format_path(path)} holds the placeholder {placeholder}. {_FILL_IN}"


def why_template(text: str, line: int) -> str | None:
    """For a file that does not parse at this line. None unless a placeholder is to blame."""
    near = "\n".join(text.splitlines()[max(line - 2, 0) : line + 1])
    found = PLACEHOLDER.search(near) or re.search(r"(?m)^\s*(?:\{\{|\{%|%\{).*", text)
    return found and f"This is a template, with the placeholder {found[0].strip()}. {_FILL_IN}"
