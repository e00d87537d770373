"""The apps of a repository, found and rendered."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from podgrid_engine.cluster.release import stated_version
from podgrid_engine.formats.manifests import ManifestFile
from podgrid_engine.model.app import AppKind, Problem
from podgrid_engine.model.document import Document, FileLine
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.sources.folders import variants_in
from podgrid_engine.sources.repository.charts import dependencies
from podgrid_engine.sources.repository.gitops import INSTALLERS, GitOps, Rendering
from podgrid_engine.sources.repository.helm import Release, Setting, render_release
from podgrid_engine.sources.repository.installers import Recipe
from podgrid_engine.sources.repository.kustomizations import (
    FILE_NAMES,
    Kustomization,
    kustomization_file,
)
from podgrid_engine.sources.repository.kustomize import build
from podgrid_engine.sources.repository.located import Located, Output
from podgrid_engine.sources.repository.placeholders import substituted
from podgrid_engine.sources.repository.plain import PlainFile, read_plain
from podgrid_engine.sources.repository.starts import Start, chart_release, starts_in
from podgrid_engine.sources.repository.tools import RenderOptions, Tools
from podgrid_engine.sources.repository.tree import Tree, joined
from podgrid_engine.sources.snapshots.snapshot import with_snapshot_facts
from podgrid_engine.sources.versions import NOT_RENDERED, FileVersions
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import Progress, paced, quiet
from podgrid_engine.support.struct_fields import shown_without

Changes = Mapping[Path, str]


@shown_without("recipes", "manifests")
class RenderedApp(Struct, frozen=True, eq=False):
    name: str
    kind: AppKind
    documents: Sequence[Document]
    errors: Sequence[Problem]
    unchecked: Sequence[Problem]
    # Given to a chart that was not rendered. Their placement fields can still be checked.
    unrendered_values: Sequence[Located]
    notes: Sequence[str]
    # Every file that it was made from, and those that were looked for in vain.
    inputs: frozenset[Path]
    recipes: Sequence[Recipe]
    # The Application, Kustomization or HelmRelease that installs it.
    installer: Located | None = None
    # The objects of other folders that run beside it, such as db/prod for web/prod.
    beside: Sequence[Document] = ()
    # The objects whole, with Secrets and the data of ConfigMaps, for comparing two renderings.
    manifests: Sequence[Located] = ()


class Found(Struct, frozen=True):
    apps: Sequence[RenderedApp]
    # Snapshots and dumps that lie in the repository. They are no apps.
    dumps: Sequence[ManifestFile]


class Repository:
    """Keep one for as long as its apps are open: it remembers what the tools have given."""

    def __init__(self, folder: Path, options: RenderOptions | None = None) -> None:
        if not (options or RenderOptions()).versions.is_folder(folder):
            raise InputError(f"{folder}: this is not a folder")
        self._folder, self.tools = folder, Tools(options or RenderOptions())
        self._given_version = self.tools.options.kubernetes_version

    def tree(self, changes: Changes | None = None) -> Tree:
        options = self.tools.options
        return Tree(self._folder, options.excludes, changes, options.settings, options.versions)

    def load(self, changes: Changes | None = None, progress: Progress = quiet) -> Found:
        """`changes` has new texts by path, which are rendered as if they had been saved."""
        tree, starts = self._starts(changes)
        # Manifests come first, since a snapshot among them gives Helm its version.
        rendered, files = {}, {}
        for start in paced(each for each in starts if each.kind == "manifests"):
            progress(f"Reading {start.name}")
            output, file = self._read_plain(tree, start.file)
            rendered[start.file] = Rendering(start.name, output, [start.file], start.file)
            files[rendered[start.file]] = file
        version = self._given_version or version_in(filter(None, files.values()))
        self.tools.options = replace(self.tools.options, kubernetes_version=version)
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8) + 1)
        try:
            waiting = (each for each in starts if each.file not in rendered)
            jobs = [(each, pool.submit(self._render_unless_same, tree, each)) for each in waiting]
            for start, job in paced(jobs):
                progress(f"Rendering {start.name}")
                rendered[start.file] = job.result()
            renderings = [rendered[each.file] for each in starts]
            kept = GitOps(tree, self.tools, pool).follow(renderings)
        finally:
            pool.shutdown(cancel_futures=True)
        _tell_apart(tree, kept)
        plain = {each: files[each] for each in kept if each in files}
        apps = [_app(each) for each in kept if each not in plain]
        apps += _plain_apps(tree, plain, {each.name for each in apps})
        wanted = [each for each in apps if each.documents or each.errors or each.unchecked]
        dumps = [each for each in plain.values() if each and each.is_dump]
        return Found(sorted(wanted, key=lambda each: each.name), dumps)

    def chart(
        self,
        values: Sequence[Path] = (),
        settings: Sequence[str] = (),
        release_name: str = "",
        changes: Changes | None = None,
    ) -> RenderedApp:
        """The folder as one chart, with Helm's --values, --set and release name."""
        tree = self.tree(changes)
        plain = chart_release(tree, tree.root)
        flag = Located(None, lambda _: FileLine("--set", None))
        release = replace(
            plain,
            name=release_name or plain.name,
            values=[joined(Path.cwd(), each) for each in values],
            settings=[Setting("--set", each, flag) for each in settings],
        )
        return self._alone(tree, Start(plain.title, "helm", tree.root, release))

    def kustomization(self) -> RenderedApp:
        """The folder as one kustomization."""
        tree = self.tree()
        if not (file := kustomization_file(tree, tree.root)):
            raise InputError(f"{self._folder}: this folder holds no kustomization.yaml")
        return self._alone(tree, Start(tree.name(tree.root), "kustomize", file))

    def render_again(
        self, app: RenderedApp, changes: Changes | None = None, anew: bool = False
    ) -> RenderedApp | None:
        """None if the app is gone. A tool runs again only where its files have changed.

        With `anew`, the app's charts are rendered in any case, which shows their random fields.
        """
        if anew:
            releases = (each for each in app.recipes if isinstance(each, Release))
            with self.tools.forgetting():
                for each in releases:
                    render_release(self.tree(changes), self.tools, each)
        if app.installer or app.kind == "manifests":
            return next((each for each in self.load(changes).apps if each.name == app.name), None)
        tree, recipe = self.tree(changes), app.recipes[0]
        if isinstance(recipe, Release):
            start = Start(app.name, app.kind, tree.root, recipe)
        else:
            start = Start(app.name, app.kind, recipe if isinstance(recipe, Path) else recipe.folder)
        return _app(self._render(tree, start))

    def _starts(self, changes: Changes | None) -> tuple[Tree, list[Start]]:
        """A comparison of two revisions loads each more than once, and its files stay the same."""
        shared = self.tools.options.shared
        loaded = shared.loaded if shared and not changes else {}
        if self not in loaded:
            tree = self.tree(changes)
            loaded[self] = tree, list(starts_in(tree))
            if shared and not shared.needs_config_maps:
                shared.needs_config_maps = any(_takes_config_maps(tree, e) for e in tree.files)
        found: tuple[Tree, list[Start]] = loaded[self]
        return found

    def _render_unless_same(self, tree: Tree, start: Start) -> Rendering:
        """The inputs of an app that is the same in both revisions are looked for only once."""
        shared = self.tools.options.shared
        if not shared or start.name in shared.wanted:
            return self._render(tree, start)
        key = (start.name, start.file, shared.needs_config_maps)
        if not (rendering := shared.loaded.get(key)):
            rendering = self._render(tree, start)
            if _is_passed_over(tree, rendering.output, shared.changed):
                shared.loaded[key] = rendering
        return replace(rendering)

    def _read_plain(self, tree: Tree, path: Path) -> PlainFile:
        """Where two revisions are compared, a file that is the same in both is read only once."""
        shared, key = self.tools.options.shared, (tree.name(path), PlainFile)
        loaded = shared.loaded if shared and not tree.is_changed(path) else {}
        plain: PlainFile = loaded.get(key) or read_plain(tree, path, self.tools.options.namespace)
        # Following an ApplicationSet adds to the output that holds it.
        if not plain.output.manifests:
            loaded[key] = plain
        return plain

    def _alone(self, tree: Tree, start: Start) -> RenderedApp:
        """Its Applications and HelmReleases are not followed, so they stay to be reported."""
        if shared := self.tools.options.shared:
            shared.wanted.add(start.name)
        rendering = self._render(tree, start)
        return replace(_app(rendering), documents=rendering.output.documents)

    def _render(self, tree: Tree, start: Start) -> Rendering:
        if start.release:
            output = render_release(tree, self.tools, start.release)
            return Rendering(start.name, output, [start.release], start.file)
        defaults = partial(substituted, variables={})
        output = build(tree, self.tools, start.file, start.name, substitute=defaults)
        return Rendering(start.name, output, [start.file], start.file)


def version_in(files: Iterable[ManifestFile]) -> str | None:
    """The Kubernetes version of the first snapshot, dump or list of Nodes that states one."""
    for file in files:
        inventory = with_snapshot_facts(Inventory(), file.list_annotations)
        if not inventory.server_version:
            inventory = inventory.overlaid(e for e in file.documents if e.key.kind == "Node")
        if version := stated_version(inventory):
            return version
    return None


def _is_passed_over(tree: Tree, output: Output, changed: FileVersions) -> bool:
    """Whether it was not rendered, and the other revision has the very same inputs."""
    if all(each.why != NOT_RENDERED for each in output.unchecked):
        return False
    charts = [each.parent for each in output.inputs if each.name == "Chart.yaml"]
    if any(map(changed.differs, output.inputs)) or any(map(changed.differ_in, charts)):
        return False
    # In the other revision, a dependency that is missing here may be a chart of the repository.
    with suppress(InputError):
        return "Chart.yaml" not in changed.names or not any(
            dependencies(tree, e)[1] for e in charts
        )
    return False


def _takes_config_maps(tree: Tree, path: Path) -> bool:
    with suppress(InputError):
        return bool(re.search(rb"valuesFrom|substituteFrom", tree.read(path)))
    return False


def _without_installers(documents: Sequence[Document]) -> list[Document]:
    """Each is an app of its own."""
    return [each for each in documents if each.key[:2] not in INSTALLERS]


def _app(rendering: Rendering) -> RenderedApp:
    output, above = rendering.output, rendering.ancestry[1:]
    inputs = output.inputs.union(*(each.output.inputs | each.referred for each in above))
    return RenderedApp(
        rendering.name,
        _kind(rendering),
        _without_installers(output.documents),
        list(dict.fromkeys(output.errors)),
        list(dict.fromkeys(output.unchecked)),
        output.unrendered_values,
        list(dict.fromkeys(output.notes)),
        frozenset(inputs),
        rendering.recipes,
        rendering.installer,
        manifests=output.manifests,
    )


def _kind(rendering: Rendering) -> AppKind:
    recipes, installer = rendering.recipes, rendering.installer
    is_release = installer and installer.text("kind") == "HelmRelease"
    if is_release or any(isinstance(each, Release) for each in recipes):
        return AppKind.HELM
    is_built = (
        isinstance(e, Kustomization) or getattr(e, "name", "") in FILE_NAMES for e in recipes
    )
    return AppKind.KUSTOMIZE if any(is_built) else AppKind.MANIFESTS


def _plain_apps(
    tree: Tree, plain: Mapping[Rendering, ManifestFile | None], taken: set[str]
) -> Iterator[RenderedApp]:
    holders = {
        replace(file, documents=documents): rendering
        for rendering, file in plain.items()
        if file and not file.is_dump and (documents := _without_installers(file.documents))
    }
    folders = [each.file.parent for each in holders.values()]
    folder = Path(tree.name(Path(os.path.commonpath(folders)) if folders else tree.root))
    variants = variants_in(folder, list(holders))
    reported: set[Rendering] = set()
    idle = [each for each in plain if each.output.errors or each.output.unchecked]
    idle = [each for each in idle if each not in holders.values()]
    for variant in variants:
        output, own = Output(), [each for file, each in holders.items() if file in variant.own]
        # Files that gave no object still have their problems told, and only once.
        others = [each for each in idle if each not in reported]
        for each in own + others:
            again = replace(each.output, errors=[], unchecked=[])
            output.include(again if each in reported else each.output)
        reported.update(own, others)
        # The folder may be a chart or a kustomization too.
        name = variant.name
        if name in taken:
            name = own[0].name if len(own) == 1 else f"{name}:manifests"
        app = _app(Rendering(name, output, [each.file for each in own], tree.root))
        beside = [each for file in holders if file in variant.beside for each in file.documents]
        yield replace(app, kind=AppKind.MANIFESTS, beside=beside)


def _tell_apart(tree: Tree, renderings: Sequence[Rendering]) -> None:
    """Where names clash, each gains its namespace, or else a folder that it comes from."""
    by_name = defaultdict(list)
    for each in renderings:
        by_name[each.name].append(each)
    for name, rivals in by_name.items():
        if len(rivals) > 1:
            rows = zip(*(_longer_names(tree, each) for each in rivals), strict=False)
            numbered = [f"{name}#{number}" for number in range(1, len(rivals) + 1)]
            chosen = next((row for row in rows if len(set(row)) == len(rivals)), numbered)
            for each, longer in zip(rivals, chosen, strict=True):
                each.name = longer


def _longer_names(tree: Tree, rendering: Rendering) -> list[str]:
    name, installer, parent = rendering.name, rendering.installer, rendering.parent
    if not installer or not parent:
        # A folder may be both a chart and a kustomization.
        return [name if _kind(rendering) == "kustomize" else f"{name}:values.yaml"]
    namespace = installer.text("metadata", "namespace")
    written = installer.location.file or parent.file
    recipe = parent.recipes[0] if parent.recipes else written
    built = recipe.folder if isinstance(recipe, Kustomization) else written.parent
    places = (written.parent, recipe.parent if isinstance(recipe, Path) else built)
    spaced = f"{namespace}/{name}" if namespace else name
    return [
        spaced,
        *(f"{tree.name(each)}:{name}" for each in (*places, parent.file.parent, written)),
        *(f"{tree.name(each)}:{spaced}" for each in (places[1], parent.file)),
    ]
