"""Renders Flux's Kustomizations and HelmReleases as its controllers would."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from podgrid_engine.formats.yaml_output import dump_yaml
from podgrid_engine.formats.yaml_text import ParseError
from podgrid_engine.model.app import Problem
from podgrid_engine.model.paths import Json, as_mapping, value_at, with_value
from podgrid_engine.sources.repository.charts import RemoteChart
from podgrid_engine.sources.repository.helm import Release, Setting, render_release, values_of
from podgrid_engine.sources.repository.installers import (
    Installed,
    Surroundings,
    overlay,
    unchecked,
)
from podgrid_engine.sources.repository.kustomizations import (
    Kustomization,
    is_kustomization,
    kustomization_file,
)
from podgrid_engine.sources.repository.kustomize import build
from podgrid_engine.sources.repository.kustomize_lines import KustomizeLines
from podgrid_engine.sources.repository.located import Located, Output, invalid_yaml, parse_objects
from podgrid_engine.sources.repository.placeholders import (
    Substitute,
    substituted,
    unfilled_values,
    why_unfilled,
)
from podgrid_engine.sources.repository.plain import read_plain
from podgrid_engine.sources.repository.tree import Tree, joined
from podgrid_engine.support.errors import InputError

_KUSTOMIZE_FIELDS = (
    *("patches", "patchesStrategicMerge", "patchesJson6902"),
    *("images", "components", "namePrefix", "nameSuffix"),
)


def kustomization_folder(around: Surroundings, installer: Located) -> Path | str:
    """The folder that it applies, or why that is not here."""
    return _in_source(around, installer, installer.at("spec"), installer.text("spec", "path"))


def install_kustomization(around: Surroundings, installer: Located) -> Installed:
    tree, spec = around.tree, installer.at("spec")
    folder = kustomization_folder(around, installer)
    if isinstance(folder, str):
        return Installed(unchecked(installer, folder))
    output = Output()
    substitute = _substitution(around, installer, output)
    namespace = spec.text("targetNamespace") or around.tools.options.namespace
    fields = {key: spec.at(key) for key in _KUSTOMIZE_FIELDS}
    fields["namespace"] = spec.at("targetNamespace")
    files = [each for each in tree.under(folder) if not tree.is_excluded(each)]
    source = _referred(around, installer, spec.at("sourceRef"))
    # Another tool may apply the files that Flux leaves out, so they stay apps of their own.
    seen = tree.seen_by_flux(files, source.text("spec", "ignore") if source else "")
    output.inputs.update(tree.sourceignores(files))
    resources = list(_resources(tree, folder, seen))
    if any(each.value for each in fields.values()):
        wanted = [e for e in resources if tree.is_folder(e) or _holds_objects(tree, e, namespace)]
        top = overlay(tree, folder, wanted, fields, installer)
        output.include(build(tree, around.tools, top, installer.title, namespace, substitute))
        return Installed(_with_common_metadata(output, installer), [top] if wanted else [])
    # With nothing to lay over them, files are read as they are, which needs no kustomize.
    recipes = []
    for each in resources:
        if file := kustomization_file(tree, each):
            output.include(build(tree, around.tools, file, installer.title, namespace, substitute))
        else:
            output.include(_read_file(tree, each, installer, namespace, substitute))
        recipes.append(file or each)
    return Installed(_with_common_metadata(output, installer), recipes)


def install_release(around: Surroundings, installer: Located) -> Installed:
    spec, output = installer.at("spec"), Output()
    chart, files = _chart(around, installer, output)
    layers, settings, lacks_values = _values_from(around, installer, output)
    target, name = spec.text("targetNamespace"), installer.text("metadata", "name")
    release = Release(
        installer.title,
        installer,
        RemoteChart("", "", "") if isinstance(chart, str) else chart,
        spec.text("releaseName") or (f"{target}-{name}" if target else name),
        target or installer.text("metadata", "namespace"),
        [*files, *layers, *([spec.at("values")] if spec.at("values").value else [])],
        settings,
        lacks_values,
        skips_defaults=bool(files),
    )
    if isinstance(chart, str):
        output.include(unchecked(installer, chart))
    if output.unchecked or output.errors:
        output.unrendered_values += values_of(around.tree, release, output)
        return Installed(output)
    output.include(_unless_guessed(render_release(around.tree, around.tools, release), release))
    if spec.at("postRenderers").value and output.documents:
        why = "Its post-renderers are not run, so its objects are judged as the chart gives them."
        output.include(unchecked(installer, why, spec.at("postRenderers")))
    return Installed(_with_common_metadata(output, installer), [release])


def _unless_guessed(output: Output, release: Release) -> Output:
    """A template may turn a variable that is left into a valid field, as `| int` makes it 0."""
    layers = [each for each in release.values if isinstance(each, Located)]
    for layer in layers if output.documents else ():
        for path, variable in unfilled_values(layer.value):
            # Where it shows in the output, only the objects that hold it were set aside.
            if not any(variable in each.why for each in output.unchecked):
                why = why_unfilled(path, variable)
                output.unchecked.append(Problem(release.title, why, layer.locate(path)))
                return replace(output, documents=[])
    return output


def _with_common_metadata(output: Output, installer: Located) -> Output:
    """Flux puts it on each object itself and not on its pod template."""
    common = {
        ("metadata", among, key): value
        for among in ("labels", "annotations")
        for key, value in as_mapping(installer.at("spec", "commonMetadata", among).value).items()
    }

    def marked(body: Json) -> Json:
        for path, value in common.items():
            body = with_value(body, path, value)
        return body

    if common:
        output.manifests = [replace(each, value=marked(each.value)) for each in output.manifests]
        output.documents = [replace(e, content=marked(e.body)) for e in output.documents]
    return output


def _resources(tree: Tree, folder: Path, files: Sequence[Path]) -> Iterator[Path]:
    """Without a kustomization, Flux takes every manifest, and each folder that has one whole."""
    built = {each.parent for each in files if is_kustomization(tree, each)}
    yield from sorted(each for each in built if built.isdisjoint(each.parents))
    for each in files:
        is_hidden = any(part.startswith(".") for part in each.relative_to(folder).parts)
        if each.suffix in (".yaml", ".yml") and built.isdisjoint(each.parents) and not is_hidden:
            yield each


def _read_file(
    tree: Tree, file: Path, installer: Located, namespace: str, substitute: Substitute | None
) -> Output:
    """Its objects count as built, so that a save minds their variables and who else uses them."""
    output = read_plain(tree, file, namespace, substitute).output
    listing = Located({"resources": [str(file)]}, lambda _: installer.location)
    lines = KustomizeLines(tree, Kustomization(file.parent, listing))
    with suppress(InputError, ParseError):
        values, built = parse_objects(tree.text(file)) if output.documents else [], Output()
        manifests = []
        for written in (value_at(values, each.address) for each in output.documents):
            # Flux writes each object out again first, which drops the quotes around a variable.
            body = written
            if substitute and "${" in str(written):
                body = parse_objects(substitute(dump_yaml(written)))[0]
            manifests.append(lines.traced(body, written))
        built.add_objects(manifests, namespace)
        output.documents = built.documents
    return output


def _holds_objects(tree: Tree, path: Path, namespace: str) -> bool:
    output, file = read_plain(tree, path, namespace)
    return bool(file or output.errors)


def _referred(around: Surroundings, owner: Located, reference: Located) -> Located | None:
    namespace = reference.text("namespace") or owner.text("metadata", "namespace")
    return around.find(reference.text("kind"), reference.text("name"), namespace)


def _in_source(around: Surroundings, installer: Located, spec: Located, path: str) -> Path | str:
    reference = spec.at("sourceRef")
    kind, name = reference.text("kind"), reference.text("name")
    if kind == "ExternalArtifact":
        return _in_artifact(around, installer, name, path)
    source = _referred(around, installer, reference)
    url = source.text("spec", "url") if source else ""
    # Bootstrapping gives this name to the repository that holds the cluster's own objects.
    if name == "flux-system" or kind != "GitRepository":
        is_foreign = name != "flux-system" and not around.is_here(url) and not path.strip("./")
        if is_foreign:
            return f"Its source is {url or f'{kind}/{name}'}, which podgrid does not download."
        url = url if name != "flux-system" else ""
    return around.resolve(url, path) or around.why_absent(url, path)


def _in_artifact(around: Surroundings, installer: Located, name: str, path: str) -> Path | str:
    """An ArtifactGenerator copies folders of other sources into an artifact."""
    generator = around.find("ExternalArtifact", name, installer.text("metadata", "namespace"))
    artifacts = generator.entries("spec", "artifacts") if generator else ()
    wanted = joined(Path("/"), path)
    for copy in (
        c for each in artifacts if each.text("name") == name for c in each.entries("copy")
    ):
        to = joined(Path("/"), copy.text("to").partition("/")[2])
        alias, _, pattern = copy.text("from").removeprefix("@").partition("/")
        sources = generator.entries("spec", "sources") if generator else ()
        source = next((each for each in sources if each.text("alias") == alias), None)
        if source and wanted.is_relative_to(to) and source.text("kind") != "ExternalArtifact":
            inner = Path(pattern.rstrip("*")) / wanted.relative_to(to)
            spec = Located({"sourceRef": source.value}, source.locate)
            if isinstance(found := _in_source(around, installer, spec, inner.as_posix()), Path):
                return found
    return f"Its source is ExternalArtifact/{name}, which is not made from this repository."


def _substitution(around: Surroundings, installer: Located, output: Output) -> Substitute | None:
    after = installer.at("spec", "postBuild")
    if not after.value:
        return None
    variables, complete = Json(), True
    for reference in after.entries("substituteFrom"):
        found = _referred(around, installer, reference)
        variables |= as_mapping(found.at("data").value) if found else {}
        if not found:
            complete, title = False, f"{reference.text('kind')}/{reference.text('name')}"
            output.notes.append(f"{installer.title} is rendered without the variables in {title}.")
    variables |= as_mapping(after.at("substitute").value)
    texts = {key: str(value).replace("\n", "") for key, value in variables.items()}
    return partial(substituted, variables=texts, complete=complete)


def _chart(
    around: Surroundings, installer: Located, output: Output
) -> tuple[Path | RemoteChart | str, list[Path]]:
    """The chart or why it is not here, and the values files that go with it."""
    spec = installer.at("spec", "chart", "spec")
    if (reference := installer.at("spec", "chartRef")).value:
        source = _referred(around, installer, reference)
        if source and source.text("kind") == "HelmChart":
            spec = source.at("spec")
        elif source and source.text("kind") == "OCIRepository":
            repository, _, name = source.text("spec", "url").rpartition("/")
            version = source.text("spec", "ref", "semver") or source.text("spec", "ref", "tag")
            return RemoteChart(repository, name, version), []
        else:
            spec = Located({"sourceRef": reference.value}, reference.locate)
    reference, name = spec.at("sourceRef"), spec.text("chart")
    entries = [
        *([spec.at("valuesFile")] if spec.text("valuesFile") else []),
        *spec.entries("valuesFiles"),
    ]
    if reference.text("kind") in ("HelmRepository", "OCIRepository", "HelmChart"):
        if around.tools.options.fetch and {each.text() for each in entries} - {"values.yaml"}:
            why = "Its valuesFiles lie inside a remote chart, where podgrid does not read them."
            output.include(unchecked(installer, why, entries[0]))
        if source := _referred(around, installer, reference):
            return RemoteChart(source.text("spec", "url"), name, spec.text("version")), []
        title = f"{reference.text('kind')}/{reference.text('name')}"
        return f"Its chart comes from {title}, which is not defined in this repository.", []
    chart = _in_source(around, installer, spec, name)
    files = []
    for entry in entries if isinstance(chart, Path) else ():
        if isinstance(file := _in_source(around, installer, spec, entry.text()), Path):
            files.append(file)
        elif not spec.at("ignoreMissingValuesFiles").value:
            why = f"The values file {entry.text()} does not exist."
            output.errors.append(Problem(installer.title, why, entry.location))
    return chart, files


def _values_from(
    around: Surroundings, installer: Located, output: Output
) -> tuple[list[Located], list[Setting], bool]:
    """Also says whether some are in Secrets, which are never read."""
    layers, settings, lacks_values = [], [], False
    for reference in installer.entries("spec", "valuesFrom"):
        title = f"{reference.text('kind')}/{reference.text('name')}"
        found = _referred(around, installer, reference)
        data = found.at("data", reference.text("valuesKey") or "values.yaml") if found else None
        if reference.text("kind") == "Secret":
            lacks_values = True
            output.notes.append(f"{installer.title} is rendered without the values in {title}.")
        elif data is None or data.value is None:
            if not reference.at("optional").value:
                why = f"Its values in {title} are not in this repository. Add that ConfigMap."
                output.include(unchecked(installer, why, reference))
        elif target := reference.text("targetPath"):
            settings.append(Setting("--set", f"{target}={data.text()}", data))
        else:
            try:
                layers.append(data.embedded())
            except ParseError as error:
                output.errors.append(invalid_yaml(installer.title, error, data.location))
    return layers, settings, lacks_values
