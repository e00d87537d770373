"""The user's kubeconfig, merged as kubectl merges it. It is only ever read.

The kubernetes package has a reader too, but it takes over a second to import, prefers the last
file's current context to the first's, and quotes credentials in its errors.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from podgrid.engine.errors import InputError
from podgrid.engine.model.paths import Json, value_at, with_value
from podgrid.engine.sources.text_source import TextSource
from podgrid.engine.sources.yaml_text import ParseError, parse_yaml

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class NoClusterError(InputError):
    """There is no kubeconfig, or it selects no context."""


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str | None
    cluster: Json
    user: Json = field(repr=False)


def context_names(kubeconfig: str | Path | None = None) -> list[str]:
    return sorted(_entries(_read_files(kubeconfig), "context"))


def read_context(kubeconfig: str | Path | None, name: str | None) -> Context:
    files = _read_files(kubeconfig)
    contexts = _entries(files, "context")
    current = (config.get("current-context") for config in files.values())
    name = name or str(next(filter(None, current), ""))
    choices = f"The contexts are: {', '.join(sorted(contexts)) or 'none'}."
    if not name and not contexts:
        raise NoClusterError(
            "no kubeconfig names a cluster. Give manifests with -f, or try --demo."
        )
    if not name:
        raise NoClusterError(f"the kubeconfig has no current context; use --context. {choices}")
    if name not in contexts:
        raise InputError(f"the kubeconfig has no context {name!r}. {choices}")
    context = contexts[name]
    cluster = _entries(files, "cluster").get(str(context.get("cluster")), {})
    if type(cluster.get("server")) is not str or not cluster["server"]:
        raise InputError(f"context {name}: the kubeconfig gives no server for its cluster")
    user = _entries(files, "user").get(str(context.get("user")), {})
    return Context(name, str(context.get("namespace", "")) or None, cluster, user)


def _read_files(kubeconfig: str | Path | None) -> dict[Path, Json]:
    if kubeconfig:
        paths = [Path(kubeconfig).expanduser()]
    else:
        listed = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        paths = [Path(name).expanduser() for name in listed if name]
    files = {}
    for path in paths:
        try:
            files[path] = _parse(path)
        except OSError as error:
            if kubeconfig or not isinstance(error, FileNotFoundError):
                raise InputError(f"{path}: {error.strerror}") from None
    return files


def _parse(path: Path) -> Json:
    try:
        values = parse_yaml(TextSource(str(path), path, path.read_bytes()).text)
    except ParseError as error:
        raise InputError(f"{path}:{error.line}: {error.problem}") from None
    config: Any = next(filter(None, values), {})
    if type(config) is not dict or config.get("kind", "Config") != "Config":
        raise InputError(f"{path}: this is not a kubeconfig")
    return config


def _entries(files: dict[Path, Json], section: str) -> dict[str, Json]:
    """The contexts, clusters or users by name. The first file that has a name decides."""
    entries: dict[str, Json] = {}
    for path, config in files.items():
        listed = config.get(f"{section}s")
        for entry in listed if type(listed) is list else ():
            if type(settings := value_at(entry, (section,))) is dict:
                entries.setdefault(str(entry.get("name")), _anchored(settings, path.parent))
    return entries


def _anchored(settings: Json, folder: Path) -> Json:
    """Relative paths start at the file that holds them. A bare command is looked up on the PATH."""
    settings = {key: value for key, value in settings.items() if value != ""}
    for key in settings.keys() & _FILE_FIELDS:
        settings[key] = str(folder.absolute() / str(settings[key]))
    command = str(value_at(settings, ("exec", "command"), ""))
    if os.sep in command:
        settings = with_value(settings, ("exec", "command"), str(folder.absolute() / command))
    return settings
