"""What Argo CD's and Flux's objects share: finding their source, and the objects they refer to."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.model.app import Problem
from podgrid_engine.model.document import FileLine
from podgrid_engine.model.paths import FieldPath, as_mapping
from podgrid_engine.sources.repository.helm import Release
from podgrid_engine.sources.repository.kustomizations import Kustomization, kustomization_file
from podgrid_engine.sources.repository.located import Located, Output
from podgrid_engine.sources.repository.tools import Tools
from podgrid_engine.sources.repository.tree import Tree, joined
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.struct_fields import shown_without

# A chart's release, a kustomization, or a file of manifests.
Recipe = Release | Kustomization | Path


class Installed(NamedTuple):
    output: Output
    recipes: Sequence[Recipe] = ()


@shown_without("find")
class Surroundings(Struct, frozen=True):
    tree: Tree
    tools: Tools
    # Finds an object of the repository by its kind, name and namespace.
    find: Callable[[str, str, str], Located | None]

    def is_here(self, url: str) -> bool | None:
        """Whether a URL is this repository's. None if that cannot be told."""
        name = _repository_name(url)
        if name and name in map(_repository_name, [*self.tree.remotes, self.tree.top.name]):
            return True
        return False if name and self.tree.remotes and "$" not in url else None

    def resolve(self, url: str, path: str) -> Path | None:
        """A path of the repository at that URL, if it is this one and has the path."""
        is_here = self.is_here(url)
        # Every repository has a top, so that is no sign of its being this one.
        if is_here is False or (is_here is None and url and not path.strip("./")):
            return None
        found = (joined(top, path.lstrip("/")) for top in (self.tree.top, self.tree.root))
        inside = (each for each in found if each.is_relative_to(self.tree.top))
        return next((e for e in inside if self.tree.is_folder(e) or self.tree.is_file(e)), None)

    def why_absent(self, url: str, path: str) -> str:
        if url and not self.is_here(url):
            return f"Its source is {url}. Run podgrid in a clone of that repository."
        return f"Its path, {path or '.'}, is not in this work tree."


def unchecked(installer: Located, why: str, written: Located | None = None) -> Output:
    return Output(unchecked=[Problem(installer.title, why, (written or installer).location)])


def overlay(
    tree: Tree,
    folder: Path,
    resources: Sequence[Path],
    fields: Mapping[str, Located],
    owner: Located,
) -> Kustomization | Path:
    """The folder's kustomization with an installer's fields, or else one that lists `resources`.

    Argo CD and Flux write their fields into the kustomization that is there. So their name prefix
    takes the place of its own, and their patches come before its transformers.
    """
    given = {key: each for key, each in fields.items() if each.value}
    file = kustomization_file(tree, folder)
    if not file:
        given["resources"] = Located(list(map(str, resources)), lambda _: owner.location)
        return Kustomization(folder, composed(given, owner))
    try:
        spec = tree.document(file)
    except InputError:
        return file  # Building it reports the fault.
    own = {key: spec.at(key) for key in as_mapping(spec.value)}
    for key, added in given.items():
        if isinstance(added.value, list):
            names = {each.text("name") for each in added.entries()} - {""}
            kept = [each for each in spec.entries(key) if each.text("name") not in names]
            own[key] = composed([*kept, *added.entries()], added)
        else:
            own[key] = laid_over(spec.at(key), added)
    return Kustomization(folder, composed(own, spec), file) if given else file


def composed(parts: Mapping[str, Located] | list[Located], whole: Located) -> Located:
    """A mapping or a list whose entries are written in different places."""
    by_step: dict[str | int, Located] = dict(
        enumerate(parts) if isinstance(parts, list) else parts.items()
    )

    def locate(path: FieldPath) -> FileLine:
        return by_step[path[0]].locate(path[1:]) if path and path[0] in by_step else whole.location

    values = {step: each.value for step, each in by_step.items()}
    return Located(list(values.values()) if isinstance(parts, list) else values, locate)


def laid_over(under: Located, over: Located) -> Located:
    """As a JSON merge patch does it: mappings merge, a null removes, and the rest replaces."""
    if not isinstance(under.value, dict) or not isinstance(over.value, dict):
        return over
    parts = {key: under.at(key) for key in under.value}
    parts |= {key: laid_over(under.at(key), over.at(key)) for key in over.value}
    return composed({key: each for key, each in parts.items() if each.value is not None}, under)


def _repository_name(url: str) -> str:
    """Forks and mirrors keep the last part of the address."""
    return re.split(r"[/:]", url.rstrip("/"))[-1].removesuffix(".git").lower()
