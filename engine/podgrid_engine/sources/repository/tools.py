"""Runs the user's helm and kustomize, always on a temporary copy of the files."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from podgrid_engine.model.confidential import HIDDEN
from podgrid_engine.model.settings import RepositorySettings
from podgrid_engine.sources.versions import ON_DISK, FileVersions, SharedReading

# Kustomize's errors quote patches, objects and the literals of Secrets. [noNs] is part of a name.
_QUOTED_INPUT = re.compile(
    r"`.*`|\[(?!no[A-Z]).*\]|\{.*\}|(?<=invalid literal source ).*(?=, expected)", re.DOTALL
)
# Files with one of these may define further apps, or their sources.
_GITOPS = re.compile(rb"""toolkit\.fluxcd\.io/v\d|kind["']?:\s*["']?(?:Application|ArtifactGen)""")
# These give Flux its variables, or take them, which decides whether two apps are the same one.
_CONFIG_MAP = re.compile(rb"""kind["']?:\s*["']?ConfigMap|configMapGenerator|\$\{""")
# Some of helm's errors quote a value, which may be a password.
_QUOTED_VALUE = re.compile(
    r"(?<=can't iterate over ).*|(?<=unknown anchor ).*(?= referenced)|(?<=invalid map key: ).*"
    r"|(?<=': )'.*'(?= does not match pattern| is not valid)"
)
_SECONDS = 120
_REMEMBERED = 1024
_forgetting = ContextVar("forgetting", default=False)
_INSTALL = {
    "helm": "helm is not on the PATH. Install it: https://helm.sh/docs/intro/install/",
    "kustomize": (
        "Neither kustomize nor kubectl is on the PATH. "
        "Install one: https://kubectl.docs.kubernetes.io/installation/kustomize/"
    ),
}


class RenderOptions(Struct, frozen=True):
    # Of the cluster, such as 1.34. Without it, helm assumes the one that it was built for.
    kubernetes_version: str | None = None
    # Beyond the built-in ones, as for `helm template --api-versions`.
    api_versions: tuple[str, ...] = ()
    namespace: str = "default"
    fetch: bool = False
    excludes: tuple[str, ...] = ()
    settings: RepositorySettings | None = None
    versions: FileVersions = ON_DISK
    shared: SharedReading | None = None


class ToolError(Exception):
    """The tool gave no answer, which says nothing about the files."""


class Run(NamedTuple):
    failed: bool
    output: str
    # Paths in it are relative to the temporary folder.
    message: str
    downloaded: bytes = b""


class Tools:
    """Remembers each run by its files, so rendering again runs only what has changed."""

    def __init__(self, options: RenderOptions) -> None:
        self.options = options
        self._runs: dict[bytes, Run] = options.shared.runs if options.shared else {}

    def is_wanted(self, title: str) -> bool:
        """Where two revisions are compared, only the apps whose files differ are wanted."""
        return not self.options.shared or title in self.options.shared.wanted

    def shapes_other_apps(self, files: Mapping[str, bytes], *, is_chart: bool) -> bool:
        """Whether these files must be rendered in any case, to find the apps and their inputs."""
        shared = self.options.shared
        gives_values = shared and shared.needs_config_maps and not is_chart
        return any(
            _GITOPS.search(each) or (gives_values and _CONFIG_MAP.search(each))
            for each in files.values()
        )

    @contextmanager
    def forgetting(self) -> Iterator[None]:
        """Within this, `helm template` runs even if its result is remembered, and replaces it."""
        token = _forgetting.set(True)
        try:
            yield
        finally:
            _forgetting.reset(token)

    def helm(self, arguments: Sequence[str], files: Mapping[str, bytes]) -> Run:
        if not shutil.which("helm"):
            raise ToolError(_INSTALL["helm"])
        run = self._remembered(["helm", *arguments], files)
        return run._replace(message=_QUOTED_VALUE.sub(HIDDEN, run.message))

    def kustomize(self, arguments: Sequence[str], files: Mapping[str, bytes]) -> Run:
        if "--enable-helm" in arguments and not shutil.which("helm"):
            raise ToolError(_INSTALL["helm"])
        for command in (("kustomize", "build"), ("kubectl", "kustomize")):
            if shutil.which(command[0]):
                run = self._remembered([*command, *arguments], files)
                return run._replace(message=_QUOTED_INPUT.sub(HIDDEN, run.message))
        raise ToolError(_INSTALL["kustomize"])

    def _remembered(self, command: list[str], files: Mapping[str, bytes]) -> Run:
        sizes = [(name, len(data)) for name, data in files.items()]
        digest = hashlib.sha256(ascii((command, sizes)).encode())
        for data in files.values():
            digest.update(data)
        key = digest.digest()
        run = self._runs.pop(key, None)
        if not run or (_forgetting.get() and command[1] == "template"):
            run = _run(command, files)
        self._runs[key] = run
        for old in list(self._runs)[:-_REMEMBERED]:
            self._runs.pop(old, None)
        return run


def _run(command: list[str], files: Mapping[str, bytes]) -> Run:
    try:
        with tempfile.TemporaryDirectory(prefix="podgrid-") as name:
            folder = Path(name).resolve()
            for relative, data in files.items():
                if not (path := Path(os.path.normpath(folder / relative))).is_relative_to(folder):
                    raise ToolError(f"{relative} is not a name that a chart may have.")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            done = subprocess.run(
                command,
                cwd=folder,
                env=os.environ | {"HELM_PLUGINS": str(folder / "no-plugins")},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
            downloaded = b"".join(each.read_bytes() for each in folder.glob("*.tgz"))
    except subprocess.TimeoutExpired:
        raise ToolError(f"{command[0]} did not finish in {_SECONDS} seconds.") from None
    except (OSError, ValueError) as error:
        raise ToolError(f"{command[0]} could not be run: {error}") from None
    message = done.stderr.decode(errors="replace").replace(f"{folder}{os.sep}", "")
    # Warnings come before the error.
    message = re.split(r"(?m)^[Ee]rror: ", message, maxsplit=1)[-1]
    output = done.stdout.decode(errors="replace")
    return Run(bool(done.returncode), output, message.strip(), downloaded)
