"""Charts, their further values files, and their dependencies."""

import json
import operator
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.model.paths import as_mapping
from podgrid_engine.sources.repository.located import Located, Output
from podgrid_engine.sources.repository.tools import ToolError, Tools
from podgrid_engine.sources.repository.tree import Tree, joined
from podgrid_engine.support.errors import InputError

# The only template of a stand-in. If it is rendered, helm has found the dependency enabled.
STAND_IN = "templates/podgrid-stand-in.yaml"
_VALUES_NAME = re.compile(r"(?:.*[-_.])?values(?:[-_.].*)?\.ya?ml")
_VALUES_FOLDERS = {"ci", "values", "env", "envs", "environments"}
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class RemoteChart(NamedTuple):
    repository: str
    name: str
    version: str

    def __str__(self) -> str:
        return "/".join(filter(None, (self.repository.rstrip("/"), self.name)))


def charts_in(tree: Tree) -> list[Path]:
    return [path.parent for path in tree.files if path.name == "Chart.yaml"]


def is_installable(tree: Tree, chart: Path) -> bool:
    """Neither a library nor a subchart."""
    if chart.parent.name == "charts" and tree.is_file(chart.parent.parent / "Chart.yaml"):
        return False
    with suppress(InputError):
        return tree.document(chart / "Chart.yaml").text("type") != "library"
    return True


def is_part_of(chart: Path, path: Path) -> bool:
    """A chart may share its folder with manifests, as one at the top of a repository does."""
    first = path.relative_to(chart).parts[0]
    own = ("templates", "charts", "crds", "files", "tests", "Chart.yaml", "values.schema.json")
    return first in own or bool(_VALUES_NAME.fullmatch(path.name))


def further_values(tree: Tree, chart: Path, files: list[Path]) -> list[Path]:
    """Those among the chart's files that are meant to be laid over its values.yaml."""
    found = []
    for path in files:
        first, *rest = path.relative_to(chart).parts
        is_named = bool(_VALUES_NAME.fullmatch(path.name)) and path != chart / "values.yaml"
        if first in ("templates", "charts", "crds", "files", "tests") or ".schema." in path.name:
            continue
        if is_named or (rest and first in _VALUES_FOLDERS and path.suffix in (".yaml", ".yml")):
            keys = {}
            with suppress(InputError):
                keys = as_mapping(tree.document(path).value)
            if "sops" not in keys and not ("apiVersion" in keys and "metadata" in keys):
                found.append(path)
    return found


def dependencies(tree: Tree, chart: Path) -> tuple[Path, list[Located]]:
    """The file that lists them, and its entries."""
    old = chart / "requirements.yaml"
    file = old if tree.is_file(old) else chart / "Chart.yaml"
    return file, list(tree.document(file).entries("dependencies"))


def local_dependencies(tree: Tree, chart: Path) -> list[Path]:
    with suppress(InputError):
        addresses = (each.text("repository") for each in dependencies(tree, chart)[1])
        return [joined(chart, each[7:]) for each in addresses if each.startswith("file://")]
    return []


def download(tools: Tools, chart: RemoteChart) -> bytes:
    if chart.repository.startswith(("http://", "https://")):
        address = [f"--repo={chart.repository}", "--", chart.name]
    else:
        address = ["--", str(chart).removeprefix("@").removeprefix("alias:")]
    run = tools.helm(["pull", f"--version={chart.version}", *address], {})
    if not run.downloaded:
        raise ToolError(f"{chart} could not be downloaded: {run.message}")
    return run.downloaded


class ChartCopy(Struct):
    """A chart with its dependencies in place, as `helm dependency build` would leave it."""

    tree: Tree
    tools: Tools
    output: Output
    may_download: bool = True
    files: dict[str, bytes] = {}
    # The folder of each chart, by the names that lead to it. The top one has none.
    folders: dict[tuple[str, ...], Path] = {}
    # Each dependency that is missing, by the same names, and what would help.
    missing: dict[tuple[str, ...], tuple[Located, str]] = {}

    def add(self, chart: Path, place: str = "chart", names: tuple[str, ...] = ()) -> None:
        self.folders[names] = chart
        for path in self.tree.under(chart):
            self.output.inputs.add(path)
            self.files[f"{place}/{path.relative_to(chart).as_posix()}"] = self.tree.read(path)
        # helm itself says what is wrong with a broken Chart.yaml.
        with suppress(InputError):
            file, entries = dependencies(self.tree, chart)
            listed = [self._add_dependency(chart, each, place, names) for each in entries]
            if listed != [each.value for each in entries]:
                rewritten = self.tree.document(file).value | {"dependencies": listed}
                self.files[f"{place}/{file.name}"] = json.dumps(rewritten).encode()
        for inner in self.tree.glob(chart / "charts", "*/Chart.yaml"):
            self.folders.setdefault((*names, inner.parent.name), inner.parent)

    def _add_dependency(
        self, chart: Path, entry: Located, place: str, above: tuple[str, ...]
    ) -> object:
        """Returns the entry as the copy must list it."""
        name = entry.text("name")
        names, inner = (*above, entry.text("alias") or name), f"{place}/charts/{name}"
        if not name:
            return entry.value
        folder = self._folder_of(chart, entry)
        archive = re.compile(rf"{re.escape(inner)}(?:-v?\d.*)?\.tgz")
        is_packed = any(map(archive.fullmatch, self.files))
        if is_packed and not (folder and entry.text("repository").startswith("file://")):
            return entry.value
        if folder and folder not in (self.folders.get(above[:n]) for n in range(len(names))):
            # An archive of a local chart is only a copy, and may be out of date.
            for stale in list(filter(archive.fullmatch, self.files)):
                del self.files[stale]
            if folder.parent == chart / "charts":
                inner = f"{place}/charts/{folder.name}"
            elif not entry.text("repository").startswith("file://"):
                self.output.notes.append(
                    f"{self.tree.name(folder)} stands in for the dependency {name}, "
                    "which is not downloaded."
                )
            self.add(folder, inner, names)
            return entry.value
        advice = f"Pass --fetch, or run: helm dependency build {self.tree.name(chart)}"
        if self.tools.options.fetch and self.may_download:
            try:
                remote = RemoteChart(entry.text("repository"), name, self._locked(chart, entry))
                self.files[f"{inner}.tgz"] = download(self.tools, remote)
                return entry.value
            except ToolError as error:
                advice = str(error)
        self.missing[names] = entry, advice
        metadata = {"apiVersion": "v2", "name": name, "version": "0.0.0"}
        self.files[f"{inner}/Chart.yaml"] = json.dumps(metadata).encode()
        self.files[f"{inner}/{STAND_IN}"] = b"{apiVersion: v1, kind: ConfigMap}\n"
        return as_mapping(entry.value) | {"version": "0.0.0"}

    def _folder_of(self, chart: Path, entry: Located) -> Path | None:
        name, address = entry.text("name"), entry.text("repository")
        candidates = [each.parent for each in self.tree.glob(chart / "charts", "*/Chart.yaml")]
        if address.startswith("file://"):
            candidates.insert(0, joined(chart, address[7:]))
        # A repository of charts publishes those that its own charts depend on.
        published = [] if self.tools.options.fetch else [joined(chart.parent, name)]
        for folder in candidates + published:
            with suppress(InputError):
                metadata = self.tree.document(folder / "Chart.yaml")
                fits = folder in candidates or allows(
                    entry.text("version"), metadata.text("version")
                )
                if metadata.text("name") == name and fits and folder != chart:
                    return folder
        return None

    def _locked(self, chart: Path, entry: Located) -> str:
        with suppress(InputError):
            for each in self.tree.document(chart / "Chart.lock").entries("dependencies"):
                is_same = each.text("name") == entry.text("name")
                if is_same and allows(entry.text("version"), each.text("version")):
                    return each.text("version")
        return entry.text("version")


def allows(constraint: str, version: str) -> bool:
    """Whether a version lies in a range such as `2.x.x`, `^1.2` or `>=1.0.0 <2.0.0`."""
    actual = _numbers(version)

    def holds(sign: str, bound: str) -> bool:
        wanted = _numbers(bound)
        if sign in _COMPARISONS:
            return bool(_COMPARISONS[sign](actual[: len(wanted)], wanted))
        first_nonzero = next((n for n, each in enumerate(wanted, 1) if each), len(wanted))
        fixed = {"^": first_nonzero, "~": 2}.get(sign, 3)
        return actual >= wanted and actual[: len(wanted)][:fixed] == wanted[:fixed]

    return any(
        all(holds(*term) for term in re.findall(r"([<>]=?|[~^=]?)\s*([\w*][\w.*+-]*)", option))
        for option in constraint.split("||")
    )


def _numbers(version: str) -> list[int]:
    found = re.match(r"v?(\d+(?:\.\d+)*)", version)
    return [int(each) for each in found[1].split(".")] if found else []
