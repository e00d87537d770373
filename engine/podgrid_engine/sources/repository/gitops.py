"""Follows Argo CD's and Flux's objects from app to app, until no new one appears."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

from msgspec import Struct

from podgrid_engine.sources.repository.application_sets import applications_of
from podgrid_engine.sources.repository.argo import application_folders, install_application
from podgrid_engine.sources.repository.flux import (
    install_kustomization,
    install_release,
    kustomization_folder,
)
from podgrid_engine.sources.repository.helm import Release
from podgrid_engine.sources.repository.installers import Installed, Recipe, Surroundings
from podgrid_engine.sources.repository.located import Located, Output
from podgrid_engine.sources.repository.tools import Tools
from podgrid_engine.sources.repository.tree import Tree
from podgrid_engine.support.interruption import paced

_APPLICATION = ("argoproj.io", "Application")
_APPLICATION_SET = ("argoproj.io", "ApplicationSet")
_KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
_INSTALL: dict[tuple[str, str], Callable[[Surroundings, Located], Installed]] = {
    _APPLICATION: install_application,
    _KUSTOMIZATION: install_kustomization,
    ("helm.toolkit.fluxcd.io", "HelmRelease"): install_release,
}
INSTALLERS = {*_INSTALL, _APPLICATION_SET}
# A chart may make an Application of itself, under a name that grows each time.
_DEEPEST = 12


class Rendering(Struct, eq=False):
    name: str
    output: Output
    recipes: Sequence[Recipe]
    # The file that it starts from, or that of its outermost parent.
    file: Path
    # The object that installs it, and the rendering which that object is part of.
    installer: Located | None = None
    parent: "Rendering | None" = None
    # The files behind the ConfigMaps and sources that its installers refer to.
    referred: set[Path] = set()

    @property
    def ancestry(self) -> list["Rendering"]:
        return [self, *(self.parent.ancestry if self.parent else ())]

    @property
    def installers(self) -> list[Located]:
        return [each for each in self.output.manifests if each.type in INSTALLERS]


class GitOps:
    def __init__(self, tree: Tree, tools: Tools, pool: Executor) -> None:
        self._tree, self._tools, self._pool = tree, tools, pool
        self._objects: dict[tuple[str, str], list[tuple[Rendering, Located]]] = defaultdict(list)
        self._seen: set[str] = set()

    def follow(self, starts: Sequence[Rendering]) -> list[Rendering]:
        """What the installers give, and the starts that none of them uses."""
        self._index(starts)
        targets = {each: self._targets(each) for each in starts if each.installers}
        waiting, installed = list(targets), list[Rendering]()
        used: set[Path] = set()
        while waiting:
            # An installer may patch those that it applies, so the outermost are followed first.
            inner = {
                each
                for each in waiting
                for other in waiting
                if other is not each and not targets[other].isdisjoint(each.file.parents)
            }
            outer = [each for each in waiting if each not in inner] or waiting[:1]
            outer = [each for each in outer if targets[each]] or outer
            for each in self._descendants(outer):
                installed.append(each)
                used |= _used_by(each)
            waiting = [each for each in waiting if each not in outer and each.file not in used]
        return [each for each in starts if each.file not in used] + installed

    def _descendants(self, parents: Sequence[Rendering]) -> Iterator[Rendering]:
        for _ in range(_DEEPEST):
            jobs = [(parent, each) for parent in parents for each in self._installers_in(parent)]
            # Releases come last, since the other installers may bring their values and sources.
            children: list[Rendering] = []
            for is_release in (False, True):
                wave = [job for job in jobs if (job[1].type[1] == "HelmRelease") == is_release]
                done = list(filter(self._is_new, paced(self._pool.map(self._install, wave))))
                self._index(done)
                children += done
            yield from children
            parents = children

    def _installers_in(self, parent: Rendering) -> Iterator[Located]:
        for each in parent.installers:
            if each.type == _APPLICATION_SET:
                applications, output = applications_of(self._around(parent), each)
                parent.output.include(output)
                yield from applications
            else:
                yield each

    def _install(self, job: tuple[Rendering, Located]) -> Rendering:
        parent, installer = job
        output, recipes = _INSTALL[installer.type](self._around(parent), installer)
        return Rendering(installer.title, output, recipes, parent.file, installer, parent)

    def _is_new(self, child: Rendering) -> bool:
        """Clusters share folders, and Flux's first Kustomization applies itself."""
        installer, output = child.installer, child.output
        given = (r.values for r in child.recipes if isinstance(r, Release))
        values = [each.value for row in given for each in row if isinstance(each, Located)]
        # A chart's output may hold random passwords, so its values stand for it.
        is_chart = any(isinstance(each, Release) for each in child.recipes)
        objects = [] if is_chart else [each.body for each in output.documents]
        unrendered = [each.value for each in output.unrendered_values]
        place = installer and (installer.value, installer.location.name)
        key = json.dumps((place, values, objects, unrendered), sort_keys=True)
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _targets(self, start: Rendering) -> set[Path]:
        around, folders = self._around(start), set()
        for each in start.installers:
            if each.type == _KUSTOMIZATION:
                folder = kustomization_folder(around, each)
                folders.update([folder] if isinstance(folder, Path) else [])
            made = applications_of(around, each)[0] if each.type == _APPLICATION_SET else [each]
            for application in made:
                folders.update(application_folders(around, application))
        return folders

    def _index(self, renderings: Sequence[Rendering]) -> None:
        for rendering in renderings:
            for each in rendering.output.manifests:
                group, kind = each.type
                if kind == "ArtifactGenerator":
                    for artifact in each.entries("spec", "artifacts"):
                        key = ("ExternalArtifact", artifact.text("name"))
                        self._objects[key].append((rendering, each))
                elif kind == "ConfigMap" or group == "source.toolkit.fluxcd.io":
                    self._objects[kind, each.text("metadata", "name")].append((rendering, each))

    def _around(self, parent: Rendering) -> Surroundings:
        return Surroundings(self._tree, self._tools, partial(self._find, parent))

    def _find(self, user: Rendering, kind: str, name: str, namespace: str) -> Located | None:
        """Each cluster may have its own object of that name. The nearest one is meant."""
        ancestry = user.ancestry

        def nearness(found: tuple[Rendering, Located]) -> tuple[int, ...]:
            holder = found[0]
            shared = len(set(ancestry).intersection(holder.ancestry))
            common = Path(os.path.commonpath((holder.file, user.file)))
            words = _words(holder.file) & _words(user.file)
            return holder is user, shared, len(words), len(common.parts)

        fitting = (
            each
            for each in self._objects.get((kind, name), ())
            if not namespace or each[1].text("metadata", "namespace") in ("", namespace)
        )
        best = max(fitting, key=nearness, default=None)
        if best:
            user.referred |= best[0].output.inputs
        return best[1] if best else None


def _used_by(rendering: Rendering) -> set[Path]:
    """A chart's other values files are still apps, though they lie among its files."""
    releases = [each for each in rendering.recipes if isinstance(each, Release)]
    if not releases:
        return rendering.output.inputs
    charts = [each.chart for each in releases if isinstance(each.chart, Path)]
    outside = {each for each in rendering.output.inputs if set(charts).isdisjoint(each.parents)}
    values = {each for release in releases for each in release.values if isinstance(each, Path)}
    return outside | values | {each / "Chart.yaml" for each in charts}


def _words(path: Path) -> set[str]:
    return set(re.findall(r"[^\W_]+", path.parent.as_posix()))
