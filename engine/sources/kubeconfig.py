"""The user's kubeconfig, merged as kubectl does. It is only ever read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from podgrid.engine.errors import InputError


class NoClusterError(InputError):
    """There is no kubeconfig, or it selects no context."""


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str | None
    # The client's ConfigNodes, which know the file that their relative paths start at.
    kubeconfig: Any = field(repr=False)
    cluster: Any = field(repr=False)
    user: Any = field(repr=False)


def context_names(kubeconfig: str | Path | None = None) -> list[str]:
    return _names(_merged(kubeconfig))


def read_context(kubeconfig: str | Path | None, name: str | None) -> Context:
    config = _merged(kubeconfig)
    names = _names(config)
    name = name or (config and config.safe_get("current-context"))
    choices = f"The contexts are: {', '.join(names) or 'none'}."
    if not name and not names:
        raise NoClusterError(
            "no kubeconfig names a cluster. Give manifests with -f, or try --demo."
        )
    if not name:
        raise NoClusterError(f"the kubeconfig has no current context; use --context. {choices}")
    if str(name) not in names:
        raise InputError(f"the kubeconfig has no context {name!r}. {choices}")
    with kubeconfig_faults():
        context = _entry(config, "context", name).value
        cluster = _entry(config, "cluster", context.get("cluster"))
        if not cluster or type(server := cluster.safe_get("server")) is not str or not server:
            raise InputError(f"context {name}: the kubeconfig gives no server for its cluster")
        user = _entry(config, "user", context.get("user"))
    return Context(str(name), str(context.get("namespace") or "") or None, config, cluster, user)


@contextmanager
def kubeconfig_faults() -> Iterator[None]:
    """The client checks little, and its login providers raise whatever their own libraries do."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the kubeconfig cannot be used: {error}") from None


def _names(config: Any) -> list[str]:
    with kubeconfig_faults():
        return sorted(str(entry["name"]) for entry in config["contexts"].value) if config else []


def _entry(config: Any, section: str, name: object) -> Any:
    entry = config[f"{section}s"].get_with_name(name, safe=True)
    return entry and entry[section]


def _merged(kubeconfig: str | Path | None) -> Any:
    if kubeconfig:
        paths = [Path(kubeconfig).expanduser()]
    else:
        listed = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        paths = [path for name in listed if name and (path := Path(name).expanduser()).exists()]
    if not paths:
        return None
    # The client takes longer to import than most files take to load.
    from kubernetes.config.kube_config import ConfigNode

    # The client's own merger cannot read UTF-16, and prefers the last file's current context.
    current = ""
    sections: dict[str, dict[Any, Any]] = {"clusters": {}, "contexts": {}, "users": {}}
    for path in paths:
        try:
            # Given bytes, the parser follows a byte-order mark, as kubectl's does.
            config = yaml.safe_load(path.read_bytes()) or {}
            if config.get("kind", "Config") != "Config":
                raise InputError(_unreadable(path, None))
            current = current or config.get("current-context") or ""
            for section, entries in sections.items():
                for entry in config.get(section) or ():
                    entries.setdefault(entry["name"], ConfigNode(str(path), entry, str(path)))
        except (OSError, ValueError, TypeError, KeyError, AttributeError, yaml.YAMLError) as error:
            raise InputError(_unreadable(path, error)) from None
    merged = {section: list(entries.values()) for section, entries in sections.items()}
    return ConfigNode("the kubeconfig", {**merged, "current-context": current})


def _unreadable(path: Path, error: Exception | None) -> str:
    if isinstance(error, OSError):
        return f"{path}: {error.strerror}"
    if isinstance(error, yaml.reader.ReaderError):
        return f"{path}: this is not UTF-8 text. Save the file as UTF-8."
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"{path}:{error.problem_mark.line + 1}: {error.problem}"
    return f"{path}: this is not a kubeconfig"
