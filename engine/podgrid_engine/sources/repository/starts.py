"""Where rendering starts: the charts, kustomizations and files that are part of nothing else."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from podgrid_engine.model.paths import as_mapping
from podgrid_engine.sources.repository.charts import (
    charts_in,
    further_values,
    is_installable,
    is_part_of,
    local_dependencies,
)
from podgrid_engine.sources.repository.helm import Release
from podgrid_engine.sources.repository.kustomizations import is_kustomization, parts_of
from podgrid_engine.sources.repository.located import Located
from podgrid_engine.sources.repository.tree import Tree
from podgrid_engine.support.errors import InputError


class Start(NamedTuple):
    name: str
    kind: str
    # The file that makes it what it is. If an installer uses that file, this is no app.
    file: Path
    release: Release | None = None


def starts_in(tree: Tree) -> Iterator[Start]:
    kustomizations = [each for each in tree.files if is_kustomization(tree, each)]
    parts = _parts(tree, kustomizations)
    charts, by_chart = set(charts_in(tree)), defaultdict(list)
    templates = {chart / name for chart in charts for name in ("templates", "files")}
    for file in kustomizations:
        is_part = file in parts or not templates.isdisjoint(file.parents)
        if not is_part and not _is_component(tree, file):
            yield Start(tree.name(file.parent), "kustomize", file)
    for path in tree.files:
        if chart := next((each for each in path.parents if each in charts), None):
            by_chart[chart].append(path)
    used = {each for chart in charts for each in local_dependencies(tree, chart)}
    taken = {*kustomizations, *parts}
    # A link to a file of the repository would only repeat its objects.
    if links := {each for each in tree.files if each.is_symlink()}:
        real = {each.resolve() for each in tree.files if each not in links}
        taken.update(each for each in links if each.resolve() in real)
    for chart, files in sorted(by_chart.items()):
        further = further_values(tree, chart, files)
        taken.update(further, (each for each in files if is_part_of(chart, each)))
        if is_installable(tree, chart) and chart not in used and chart / "Chart.yaml" not in parts:
            for values in (None, *further):
                release = chart_release(tree, chart, values)
                yield Start(release.title, "helm", values or chart / "Chart.yaml", release)
    yield from (
        Start(tree.name(each), "manifests", each) for each in tree.files if each not in taken
    )


def chart_release(tree: Tree, chart: Path, values: Path | None = None) -> Release:
    file = values or chart / "Chart.yaml"
    name = tree.name(chart) + (f":{values.relative_to(chart).as_posix()}" if values else "")
    defined, chart_name = Located(None, lambda _: tree.location(file, 1)), ""
    with suppress(InputError):
        chart_name = tree.document(chart / "Chart.yaml").text("name")
    return Release(name, defined, chart, chart_name, values=[values] if values else [])


def _parts(tree: Tree, kustomizations: list[Path]) -> set[Path]:
    """Every file that a kustomization names."""
    named = {}
    for file in kustomizations:
        with suppress(InputError):
            named[file] = parts_of(tree, file)
    parts = {part for each in named.values() for part in each}
    # Kustomizations that include each other must be built for that fault to be seen.
    reached = [each for each in named if each not in parts]
    for file in reached:
        reached += named.get(file, set()).difference(reached)
    return parts - set(named).difference(reached)


def _is_component(tree: Tree, file: Path) -> bool:
    """Also one that is not called so, but has nothing except patches."""
    with suppress(InputError):
        spec = tree.document(file)
        fields = set(as_mapping(spec.value)) - {"apiVersion", "kind"}
        only_patches = bool(fields) and all(each.startswith("patches") for each in fields)
        return spec.text("kind") == "Component" or only_patches
    return False
