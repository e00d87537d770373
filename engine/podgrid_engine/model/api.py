"""Typed reading of API objects. A struct names only the fields that placement needs."""

from datetime import datetime
from typing import Any, TypeVar

import msgspec

from podgrid_engine.model.document import Document
from podgrid_engine.model.mismatch import mismatch
from podgrid_engine.model.paths import FieldPath
from podgrid_engine.model.refusal import RefusedError

T = TypeVar("T")


class Api(msgspec.Struct, frozen=True, rename="camel"):
    pass


class OwnerReference(Api, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class Condition(Api, frozen=True):
    type: str = ""
    status: str = ""


class Metadata(Api, frozen=True):
    uid: str = ""
    generation: int = 1
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    @property
    def owner(self) -> OwnerReference | None:
        """The controller. Hand-written references seldom carry the flag, so it may be absent."""
        unflagged = None
        for each in self.owner_references:
            if each.controller:
                return each
            if each.controller is None:
                unflagged = unflagged or each
        return unflagged


def decode_stored(document: Document, kind: type[T]) -> T:
    """The same as `decode`, from an object as the server would hold it."""
    if isinstance(document.content, bytes) and not document.baseline:
        return decode_text(document.content, kind)
    return decode(document.stored, kind)


def decode_text(text: bytes, kind: type[T], at: FieldPath = ()) -> T:
    """The same as `decode`, from JSON."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        return decode(msgspec.json.decode(text), kind, at)


def decode(data: Any, kind: type[T], at: FieldPath = ()) -> T:
    """Read `data`, which lies at `at` in its object; raise RefusedError if it does not fit."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise RefusedError(mismatch(data, kind, error, at)) from None
