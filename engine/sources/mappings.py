"""The custom kinds that the user's WorkloadMappings describe."""

import re
from collections.abc import Iterable

import msgspec

from podgrid.engine.model.document import Document
from podgrid.engine.model.paths import value_at


def mapped_fields(documents: Iterable[Document]) -> dict[tuple[str, str], frozenset[str]]:
    """For each group and kind, the words in its mapping, among them the fields that it reads."""
    mapped = {}
    for document in documents:
        if document.key[:2] == ("podgrid.io", "WorkloadMapping"):
            group, kind = (value_at(document.body, ("spec", key)) for key in ("group", "kind"))
            if type(group) is str and type(kind) is str:
                text = msgspec.json.encode(document.body["spec"]).decode()
                mapped[group, kind] = frozenset(re.findall(r"\w+", text))
    return mapped
