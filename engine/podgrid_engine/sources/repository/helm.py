"""Renders a Helm release, and says where it is broken or what it lacks."""

import io
import json
import re
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.formats.yaml_text import ParseError
from podgrid_engine.model.app import Problem
from podgrid_engine.model.document import Document, FileLine
from podgrid_engine.model.paths import value_at
from podgrid_engine.sources.repository.charts import (
    STAND_IN,
    ChartCopy,
    RemoteChart,
    download,
    further_values,
)
from podgrid_engine.sources.repository.helm_lines import (
    FromTemplate,
    HelmLines,
    chart_names,
    sections,
)
from podgrid_engine.sources.repository.helm_values import ReleaseValues, laid_over
from podgrid_engine.sources.repository.located import Located, Output, RenderedSource, parse_objects
from podgrid_engine.sources.repository.placeholders import PLACEHOLDER, why_template
from podgrid_engine.sources.repository.plain import report_broken, set_aside_unfilled
from podgrid_engine.sources.repository.tools import Run, ToolError, Tools
from podgrid_engine.sources.repository.tree import Tree
from podgrid_engine.sources.versions import NOT_RENDERED
from podgrid_engine.support.errors import InputError

# helm knows the built-in groups but not their kinds, which charts ask for too. Many charts refuse
# to render without Prometheus's group, which has no bearing on where pods go.
_API_VERSIONS = (
    *("apps/v1/Deployment", "apps/v1/StatefulSet", "apps/v1/DaemonSet", "batch/v1/CronJob"),
    *("policy/v1/PodDisruptionBudget", "autoscaling/v2/HorizontalPodAutoscaler"),
    *("networking.k8s.io/v1/Ingress", "scheduling.k8s.io/v1/PriorityClass"),
    *("monitoring.coreos.com/v1", "monitoring.coreos.com/v1/ServiceMonitor"),
)
_REMOTE_SCHEMA = re.compile(rb'"\$ref"\s*:\s*"https?:')
_TEMPLATE = re.compile(r"([^\s(\"]+/templates/[^\s:)\"]+)(?::(\d+))?")
_NEEDS_VALUE = re.compile(
    r"execution error at|missing propert|is required|minLength|invalid value; expected"
    r"|got interface \{\}"
)
_BOOLEANS = {"true": True, "false": False}
_GIVE_VALUES = "Give what it needs with --values FILE or --set KEY=VALUE."


class Setting(NamedTuple):
    """One `--set`, `--set-string` or `--set-literal`."""

    flag: str
    assignment: str
    written: Located

    @property
    def as_values(self) -> Located:
        """Only to trace fields. helm is given the assignment itself."""
        values: object = {}
        pattern = r"(?s).+" if self.flag == "--set-literal" else r"(?:\\.|\{[^}]*\}|[^,])+"
        for assignment in re.findall(pattern, self.assignment):
            key, _, text = assignment.partition("=")
            value: object = text
            if self.flag == "--set":
                value = int(text) if text.isdecimal() else _BOOLEANS.get(text.lower(), text)
            for step in reversed(re.findall(r"\[\d+\]|(?:\\.|[^.\[])+", key)):
                value = [value] if step[0] == "[" else {step.replace("\\", ""): value}
            values = laid_over(values, value)
        return Located(values, lambda _: self.written.location)


class Release(Struct, frozen=True):
    # What messages call it, and where it is defined.
    title: str
    defined: Located
    chart: Path | RemoteChart
    name: str = ""
    namespace: str = ""
    # Later ones win. A path is a values file, and the others are inline.
    values: Sequence[Path | Located] = ()
    settings: Sequence[Setting] = ()
    # Whether some of its values are out of reach, so that a failure proves nothing.
    lacks_values: bool = False
    # Whether the chart's own values.yaml is left out, as it is for Flux's valuesFiles.
    skips_defaults: bool = False


class FromRelease(FromTemplate, frozen=True, eq=False):
    """A rendered object, with what is needed to save an edit to it."""

    release: Release
    values: ReleaseValues


def origin_of(document: Document) -> FromRelease:
    """Only for an object that helm has rendered."""
    source = document.source
    assert isinstance(source, RenderedSource) and isinstance(source.manifest, FromRelease)
    return source.manifest


def render_release(tree: Tree, tools: Tools, release: Release) -> Output:
    output = Output(inputs={each for each in release.values if isinstance(each, Path)})
    if not (tools.is_wanted(release.title) or _may_install_apps(tree, tools, release, output)):
        output.unchecked.append(Problem(release.title, NOT_RENDERED, FileLine(release.title, None)))
        return output
    copy = ChartCopy(tree, tools, output)
    layers = values_of(tree, release, output)
    if output.errors or output.unchecked:
        return output
    try:
        if isinstance(release.chart, Path):
            copy.add(release.chart)
            output.inputs -= _unread_values(release, copy)
            if release.skips_defaults:
                copy.files["chart/values.yaml"] = b""
        elif tools.options.fetch:
            copy.files["chart/packed.tgz"] = download(tools, release.chart)
        else:
            raise ToolError(
                f"Its chart, {release.chart}, is not here. Pass --fetch to download it."
            )
        for number, each in enumerate(release.values):
            data = tree.read(each) if isinstance(each, Path) else _as_json(each)
            copy.files[f"values/{number}.yaml"] = data
        arguments = list(_arguments(tools, release, copy))
        run = tools.helm(arguments, copy.files)
        traced = [*layers, *(each.as_values for each in release.settings)]
        lines = HelmLines(tree, copy.folders, traced, release.defined)
        if run.failed:
            _explain(run, release, copy, lines, arguments)
        else:
            _collect(run, release, copy, lines, ReleaseValues(copy.files, traced))
    except (ToolError, InputError) as error:
        output.unchecked.append(Problem(release.title, str(error), release.defined.location))
    if PLACEHOLDER.search(release.namespace) or any(b"${" in _as_json(e) for e in layers):
        set_aside_unfilled(output)
    if not output.documents and output.unchecked:
        output.unrendered_values += layers
    return output


def _may_install_apps(tree: Tree, tools: Tools, release: Release, output: Output) -> bool:
    """Reads the chart without rendering it, and adds its files to the output's inputs."""
    copy = ChartCopy(tree, tools, Output(inputs=output.inputs), may_download=False)
    with suppress(InputError):
        if isinstance(release.chart, Path):
            copy.add(release.chart)
            output.inputs -= _unread_values(release, copy)
    templates = {name: data for name, data in copy.files.items() if "/templates/" in name}
    return tools.shapes_other_apps(templates, is_chart=True)


def _unread_values(release: Release, copy: ChartCopy) -> set[Path]:
    """The chart's other values files. A change to one is no reason to compare this release."""
    chart, tree = copy.folders[()], copy.tree
    templates = (data for name, data in copy.files.items() if "/templates/" in name)
    if not copy.tools.options.shared or any(b".Files" in each for each in templates):
        return set()
    return {e for e in further_values(tree, chart, tree.under(chart)) if e not in release.values}


def values_of(tree: Tree, release: Release, output: Output) -> list[Located]:
    """Those that can be read. Each of the others leaves a problem."""
    layers = []
    for each in release.values:
        if isinstance(each, Located):
            layers.append(each)
        elif not tree.is_file(each):
            why = f"The values file {tree.name(each)} does not exist."
            output.errors.append(Problem(release.title, why, release.defined.location))
        else:
            try:
                layers += tree.documents(each)
            except InputError as error:
                report_broken(tree, each, error, release.title, output)
    return layers


def _as_json(values: Located) -> bytes:
    return json.dumps(values.value or {}, ensure_ascii=False).encode()


def _arguments(tools: Tools, release: Release, copy: ChartCopy) -> Iterator[str]:
    options = tools.options
    yield from ("template", f"--namespace={release.namespace or options.namespace}")
    if options.kubernetes_version:
        yield f"--kube-version={options.kubernetes_version}"
    yield from (f"--api-versions={each}" for each in _API_VERSIONS + options.api_versions)
    yield from (f"--values=values/{number}.yaml" for number in range(len(release.values)))
    yield from (f"{each.flag}={each.assignment}" for each in release.settings)
    if not options.fetch and any(_has_remote_schema(*each) for each in copy.files.items()):
        yield "--skip-schema-validation"
    name = re.sub(r"[^a-z0-9.]+", "-", (release.name or release.chart.name).lower())
    yield from ("--", name[:53].strip("-.") or "release-name")
    yield "./chart" if isinstance(release.chart, Path) else "./chart/packed.tgz"


def _has_remote_schema(name: str, data: bytes) -> bool:
    """helm downloads what a values schema refers to."""
    if name.endswith(".tgz"):
        with suppress(tarfile.TarError, EOFError), tarfile.open(fileobj=io.BytesIO(data)) as packed:
            members = ((each.name, packed.extractfile(each)) for each in packed if each.isfile())
            return any(file and _has_remote_schema(inner, file.read()) for inner, file in members)
    return name.endswith(".json") and bool(_REMOTE_SCHEMA.search(data))


def _collect(
    run: Run, release: Release, copy: ChartCopy, lines: HelmLines, values: ReleaseValues
) -> None:
    manifests: list[Located] = []
    for template, text in sections(run.output):
        if template.endswith(STAND_IN):
            names = chart_names(template)
            _report_missing(release, copy, names)
            given = (each.at(*names) for each in lines.layers)
            copy.output.unrendered_values += (each for each in given if each.value)
            continue
        try:
            traced = (lines.traced(each, template) for each in parse_objects(text) if each)
            manifests += (
                FromRelease(e.value, e.locate, template, lines, release, values) for e in traced
            )
        except ParseError as error:
            why = f"This template gives invalid YAML: {error.problem}"
            copy.output.errors.append(Problem(release.title, why, lines.template_at(template)))
    copy.output.add_objects(manifests, release.namespace or copy.tools.options.namespace)


def _report_missing(release: Release, copy: ChartCopy, names: tuple[str, ...]) -> None:
    entry, advice = copy.missing.get(names) or next(iter(copy.missing.values()))
    why = f"Its dependency {entry.text('name')} is not here. {advice}"
    copy.output.unchecked.append(Problem(release.title, why, entry.location))


def _explain(
    run: Run, release: Release, copy: ChartCopy, lines: HelmLines, arguments: list[str]
) -> None:
    message = " ".join(run.message.partition("Use --debug")[0].split())
    output, location = copy.output, _place_of(message, release, copy, lines, arguments)
    is_syntax = message.startswith("parse error") or "cannot load" in message
    needs_value = _NEEDS_VALUE.search(message) or _may_lack(message, release, copy)
    if "error calling include" in message:
        # The templates that include each other come first, and the cause comes last.
        message = message.rpartition("error calling include: ")[2]
    message = message[:1000]
    if copy.missing and not is_syntax and re.search(r"no template|\bnil\b", message):
        for names in copy.missing:
            _report_missing(release, copy, names)
    elif "requires kubeVersion" in message or "unknown flag" in message:
        output.unchecked.append(Problem(release.title, message, location))
    elif why := _why_unfilled(copy.tree, location):
        output.unchecked.append(Problem(release.title, why, location))
    elif not is_syntax and needs_value:
        why = f"{message.rstrip('.')}. {_GIVE_VALUES}"
        output.unchecked.append(Problem(release.title, why, location))
    else:
        output.errors.append(Problem(release.title, message, location))


def _why_unfilled(tree: Tree, location: FileLine) -> str | None:
    """Release scripts often write the version into Chart.yaml, and images into values.yaml."""
    if location.file and location.file.name in ("Chart.yaml", "values.yaml"):
        return why_template(tree.text(location.file), location.line or 1)
    return None


def _may_lack(message: str, release: Release, copy: ChartCopy) -> bool:
    """A chart that comes with further values files need not work without one."""
    inline = (_as_json(each) for each in release.values if isinstance(each, Located))
    if release.lacks_values or "lookup" in message or any(b"${" in each for each in inline):
        return True
    if release.values or not isinstance(release.chart, Path) or "nil pointer" not in message:
        return False
    return bool(further_values(copy.tree, release.chart, copy.tree.under(release.chart)))


def _place_of(
    message: str, release: Release, copy: ChartCopy, lines: HelmLines, arguments: list[str]
) -> FileLine:
    if named := _TEMPLATE.findall(message):
        # The last one is the innermost of the templates that include each other.
        template, line = next((each for each in reversed(named) if each[1]), named[-1])
        if not line and (rendered := re.search(r"yaml: line (\d+)", message)):
            # That line is one of the output, which helm shows only when it is asked to.
            debug = copy.tools.helm([arguments[0], "--debug", *arguments[1:]], copy.files)
            text = "".join(text for name, text in sections(debug.output) if name == template)
            return lines.template_near(template, text, int(rendered[1]))
        return lines.template_at(template, int(line or 1))
    if (key := re.search(r"chart\.metadata\.(\w+)", message)) and copy.folders:
        return copy.tree.document(copy.folders[()] / "Chart.yaml").locate((key[1],))
    if field := re.search(r"at '/([^']+)'|- ([\w.]+): ", message):
        steps = re.split(r"[/.]", field[1] or field[2])
        path = tuple(int(step) if step.isdecimal() else step for step in steps)
        for layer in reversed(lines.layers):
            if value_at(layer.value, path) is not None:
                return layer.locate(path)
    for folder in copy.folders.values():
        for file in filter(copy.tree.is_file, (folder / "Chart.yaml", folder / "values.yaml")):
            try:
                copy.tree.documents(file)
            except InputError as error:
                return copy.tree.explained(error, file)[1]
    return release.defined.location
