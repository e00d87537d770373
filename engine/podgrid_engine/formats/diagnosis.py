"""Says why a text is not a manifest, in terms of how it probably came about."""

import re

from podgrid_engine.formats.text_source import TextSource
from podgrid_engine.formats.yaml_text import ParseError
from podgrid_engine.support.errors import InputError

_TEMPLATE_ACTION = re.compile(r"""^[^#"'\n]*?\{\{""", re.MULTILINE)
_FIRST_CONTENT = re.compile(r"^(?!---)[ \t]*([^#%\s].*)", re.MULTILINE)
_MANIFEST_START = re.compile(r'^(?:apiVersion:|kind:|\{\s*"(?:apiVersion|kind)")', re.MULTILINE)
# A manifest starts with a key in camel case, a list entry or a brace; messages do not.
_YAML_START = re.compile(r"""[-{\[&!"']|(?!(?:warning|error|info):)[a-z$<][\w<-]*\s*:""")
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)
_FENCE = "this is a Markdown fence. Delete the ``` lines."
_HEAD = 2**16


def explain(source: TextSource, error: ParseError) -> InputError:
    # This raises an error of its own if the fault lies in the encoding.
    text = source.text[: 2**23]
    lines = text.split("\n", error.line)
    offending = lines[error.line - 1] if error.line <= len(lines) else ""
    if _CONFLICT.search(text):
        return explain_syntax(source, error)
    found = _TEMPLATE_ACTION.search(text, 0, len("\n".join(lines[: error.line + 1])))
    if found and ("{{" in offending or found[0].strip() == "{{"):
        position = len("\n".join(lines[: error.line])) if "{{" in offending else found.start()
        return _at(
            source,
            text,
            position,
            "this is an unrendered template ({{ … }}). "
            "Render it first: helm template CHART | podgrid -f -",
        )
    return _chatter(source) or explain_syntax(source, error)


def explain_syntax(source: TextSource, error: ParseError) -> InputError:
    """For any YAML that people type or paste, such as Helm values or a kustomization."""
    text = source.text[: 2**23]
    if found := _CONFLICT.search(text):
        return _at(source, text, found.start(), "this is an unresolved merge conflict")
    lines = text.split("\n", error.line)
    offending = lines[error.line - 1] if error.line <= len(lines) else ""
    problem = error.problem
    if offending.startswith("```"):
        problem = _FENCE
    elif "\t" in offending[: len(offending) - len(offending.lstrip())]:
        problem = "this line is indented with a tab, and YAML takes only spaces"
    elif any("\xa0" in line for line in lines[max(error.line - 2, 0) : error.line]):
        problem += ". This line or the one above holds a no-break space; type a plain one"
    return InputError(f"{source.name}:{error.line}: {problem}")


def check_for_chatter(source: TextSource) -> None:
    """A line such as `Warning: …` is valid YAML, and would pass for a field or a document."""
    if chatter := _chatter(source):
        raise chatter


def _chatter(source: TextSource) -> InputError | None:
    head = source.data[:_HEAD].decode(source.encoding, errors="replace")
    first, manifest = _FIRST_CONTENT.search(head), _MANIFEST_START.search(head)
    if not first or not manifest or _YAML_START.match(first[1]):
        return None
    if re.match(r"(?:apiVersion|kind|metadata)\b", first[1], re.IGNORECASE):
        return None
    if first[1].startswith("```"):
        return _at(source, head, first.start(), _FENCE)
    return _at(
        source,
        head,
        first.start(),
        "this line looks like a tool's message, not a manifest. "
        "Delete the lines above the manifest, or keep standard error out of it (no 2>&1).",
    )


def _at(source: TextSource, text: str, offset: int, problem: str) -> InputError:
    line = text.count("\n", 0, offset) + 1
    return InputError(f"{source.name}:{line}: {problem}")
