"""A built-in example: a folder of manifests, and the question that it answers."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct


class Demo(Struct, frozen=True):
    folder: Path
    question: str
    # What is wrong, and which key to try.
    hint: str
    files: tuple[str, ...]
    # The workload to open on.
    focus: str
    clusters: Mapping[str, str] = {}

    @property
    def name(self) -> str:
        return self.folder.name

    def text(self, file: str) -> str:
        return (self.folder / file).read_text(encoding="utf-8")
