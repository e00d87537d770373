"""Edits to objects that have no file, as patches for the user to apply."""

import json
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from podgrid_engine.formats.writer.diff import unified_diff
from podgrid_engine.formats.writer.lines import Splice
from podgrid_engine.formats.writer.revision import Revision
from podgrid_engine.formats.yaml_output import dump_yaml
from podgrid_engine.model.document import ObjectKey
from podgrid_engine.model.inventory import Kubectl
from podgrid_engine.model.paths import Json, value_at, with_value
from podgrid_engine.sources.saving.disk import signals_deferred
from podgrid_engine.sources.saving.patch_content import PatchType, patch_content
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.lazy import lazy

_SET_BY_SERVER = (
    ("status",),
    ("metadata", "creationTimestamp"),
    ("metadata", "generation"),
    ("metadata", "managedFields"),
    ("metadata", "resourceVersion"),
    ("metadata", "selfLink"),
    ("metadata", "uid"),
    ("metadata", "annotations", "deployment.kubernetes.io/revision"),
    ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"),
)
_PARTIAL = "# From a snapshot, which omits env, commands and more. Apply the patch, not this.\n"


class Patch(Struct, frozen=True, eq=False, dict=True):
    revision: Revision
    kubectl: Kubectl = field(default_factory=Kubectl)

    @property
    def key(self) -> ObjectKey:
        return self.revision.document.key

    @property
    def type(self) -> PatchType:
        """The value for `kubectl patch --type`."""
        return self._content[0]

    @lazy
    def text(self) -> str:
        """A file for `kubectl patch --patch-file` or kustomize's `patches`, headed by its usage."""
        content, body = self._content[1], self.revision.document.body
        usage = [self.kubectl.command(*self._arguments, "--patch-file", "THIS_FILE")]
        if self.type == "json":
            target = json.dumps({"kind": self.key.kind, "name": self.key.name})
            usage.append(f"In a kustomization, list it under patches with target: {target}")
        else:
            names = {key: value_at(body, ("metadata", key)) for key in ("name", "namespace")}
            metadata = {key: name for key, name in names.items() if name}
            content = {
                "apiVersion": body["apiVersion"],
                "kind": body["kind"],
                "metadata": {},
            } | content
            content["metadata"] = metadata | content["metadata"]
        comments = "".join(f"# {line.encode('unicode_escape').decode()}\n" for line in usage)
        return comments + dump_yaml(content)

    @property
    def command(self) -> str:
        """One line for a POSIX shell. It holds the patch, so it needs no file."""
        content = json.dumps(self._content[1], separators=(",", ":"))
        return self.kubectl.command(*self._arguments, "--patch", content)

    @property
    def file_name(self) -> str:
        parts = (self.key.namespace, self.key.kind.lower(), self.key.name)
        stem = re.sub(r"[^A-Za-z0-9.]+", "-", " ".join(parts)).strip("-.")
        # Not *.yaml, or `podgrid -f FOLDER` and `kubectl apply -f FOLDER` would read it.
        return f"{stem[:200]}.patch"

    @lazy
    def object_yaml(self) -> str:
        """The edited object, without the fields that the API server keeps."""
        text = _clean_yaml(self.revision.body)
        return _PARTIAL + text if "podgrid.io/stripped: " in text else text

    @lazy
    def diff(self) -> str:
        return object_diff(self.revision)

    @lazy
    def _content(self) -> tuple[PatchType, Any]:
        return patch_content(self.key.group, self.revision.document.body, self.revision.body)

    @property
    def _arguments(self) -> list[str]:
        group, kind, namespace, name = self.key
        version = self.revision.document.body["apiVersion"].rpartition("/")[2]
        resource = f"{kind}.{version}.{group}" if group else kind
        scope = [f"--namespace={namespace}"] if namespace else []
        # kubectl would take a leading dash for an option. No real kind has one.
        target = f"{resource.lower().lstrip('-')}/{name}"
        return ["patch", target, *scope, f"--type={self.type}"]


def _clean_yaml(body: Json) -> str:
    for path in _SET_BY_SERVER:
        body = with_value(body, path, None)
    if value_at(body, ("metadata", "annotations")) == {}:
        body = with_value(body, ("metadata", "annotations"), None)
    return dump_yaml(body)


def object_diff(revision: Revision) -> str:
    old, new = _clean_yaml(revision.document.body), _clean_yaml(revision.body)
    return unified_diff(str(revision.document.key), old, [Splice(0, len(old), new)])


def export_patches(patches: Iterable[Patch], folder: Path) -> list[Path]:
    """Write each patch to a new file. A name that is taken gets a number."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with signals_deferred():
            return [_export(patch, folder / patch.file_name) for patch in patches]
    except OSError as error:
        raise InputError(f"cannot write a patch in {folder}: {error.strerror}") from error


def _export(patch: Patch, first_choice: Path) -> Path:
    data, path, numbers = patch.text.encode(), first_choice, count(2)
    while True:
        try:
            with path.open("xb") as stream:
                stream.write(data)
        except FileExistsError:
            path = first_choice.with_stem(f"{first_choice.stem}-{next(numbers)}")
        except BaseException:
            # Half a patch may still be valid, and would then do half the edit.
            path.unlink(missing_ok=True)
            raise
        else:
            return path
