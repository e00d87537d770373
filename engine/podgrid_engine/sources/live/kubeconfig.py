"""The user's kubeconfig, merged as kubectl does. It is only ever read.

The official client lets the last file choose the context, and refuses files that kubectl reads.
"""

# ruff: noqa: PTH110, PTH111

import base64
import os
from contextlib import suppress
from os.path import exists, expanduser
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from podgrid_engine.formats.text_source import TextSource
from podgrid_engine.formats.yaml_text import ParseError
from podgrid_engine.model.inventory import Kubectl
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.struct_fields import shown_without


class NoClusterError(InputError):
    """There is no kubeconfig, or it selects no context."""


class _Extension(Struct):
    name: str = ""
    extension: Any = None


class ClusterEntry(Struct, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[_Extension] = []

    def authority(self) -> bytes:
        data, file = self.certificate_authority_data, self.certificate_authority
        try:
            return base64.b64decode(data) if data or not file else Path(file).read_bytes()
        except OSError as error:
            reason = error.strerror
            raise InputError(f"cannot read the certificate-authority {file}: {reason}") from None
        except ValueError:
            raise InputError("the kubeconfig's certificate-authority-data is not base64") from None


class _Variable(Struct):
    name: str
    value: str = ""


class Exec(Struct, rename="camel"):
    command: str = ""
    args: list[str] = []
    env: list[_Variable] = []
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, str] = {}


class User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None


class _Choice(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(Struct):
    """An entry of any of the three lists, which fills the field that its list is named for."""

    name: str = ""
    cluster: ClusterEntry = msgspec.field(default_factory=ClusterEntry)
    user: User = msgspec.field(default_factory=User)
    context: _Choice = msgspec.field(default_factory=_Choice)


class _Config(Struct, rename="kebab"):
    kind: Literal["", "Config"] = ""
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


@shown_without("cluster", "user")
class KubeContext(Struct, frozen=True):
    name: str
    namespace: str | None
    cluster: ClusterEntry
    user: User
    # The kubeconfig files. There are none when a pod's service account stands in for them.
    files: tuple[Path, ...] = ()
    # Whether `--kubeconfig` named them.
    are_files_named: bool = False

    @property
    def kubectl(self) -> Kubectl:
        named = tuple(each.absolute() for each in self.files if self.are_files_named)
        return Kubectl(self.name if self.files else None, named)


def context_names(kubeconfig: str | Path | None = None) -> list[str]:
    return _names(_merged(_files(kubeconfig)))


def read_context(kubeconfig: str | Path | None, name: str | None) -> KubeContext:
    files = _files(kubeconfig)
    config = _merged(files)
    names = _names(config)
    name = name or config.current_context
    choices = f"The contexts are: {', '.join(names) or 'none'}."
    pod = _pod_context()
    if not name and pod:
        return pod
    if not name and not names:
        raise NoClusterError(
            "no kubeconfig names a cluster. Give a path, such as . for this folder, or try --demo."
        )
    if not name:
        raise NoClusterError(f"the kubeconfig has no current context; use --context. {choices}")
    if name not in names:
        raise InputError(f"the kubeconfig has no context {name!r}. {choices}")
    choice = _first(config.contexts, name).context
    cluster = _first(config.clusters, choice.cluster).cluster
    if not cluster.server:
        raise InputError(f"context {name}: the kubeconfig gives no server for its cluster")
    namespace = choice.namespace or (pod.namespace if pod else None)
    user = _first(config.users, choice.user).user
    return KubeContext(name, namespace, cluster, user, files, bool(kubeconfig))


def _pod_context() -> KubeContext | None:
    # The client takes longer to import than most files take to load.
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException, incluster_config

    token = incluster_config.SERVICE_TOKEN_FILENAME
    authority = incluster_config.SERVICE_CERT_FILENAME
    loader = incluster_config.InClusterConfigLoader(token, authority)
    # Unlike kubectl, the loader insists on an authority. A bad token is reported at login.
    with suppress(ConfigException, OSError, ValueError):
        loader.load_and_set(Configuration())
    if not (hasattr(loader, "host") and exists(token)):
        return None
    namespace = os.environ.get("POD_NAMESPACE")
    with suppress(OSError, ValueError):
        namespace = namespace or Path(token).with_name("namespace").read_text().strip()
    cluster = ClusterEntry(
        loader.host, certificate_authority=authority if exists(authority) else ""
    )
    return KubeContext("in-cluster", namespace or None, cluster, User(token_file=token))


def _names(config: _Config) -> list[str]:
    return sorted({entry.name for entry in config.contexts})


def _first(entries: list[_Entry], name: str) -> _Entry:
    return next((entry for entry in entries if entry.name == name), _Entry())


def _files(kubeconfig: str | Path | None) -> tuple[Path, ...]:
    """k9s hands its plugins one value, which is its own --kubeconfig or else $KUBECONFIG."""
    listed = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
    # Path's own methods raise where there is no home folder, or a folder is forbidden.
    if kubeconfig and (os.pathsep not in listed or exists(expanduser(listed))):
        return (Path(expanduser(listed)),)
    return tuple(map(Path, filter(exists, map(expanduser, listed.split(os.pathsep)))))


def _merged(files: tuple[Path, ...]) -> _Config:
    """The first file to give a name or a current context decides, so the order is kept."""
    merged = _Config()
    for config in map(_read, files):
        merged.current_context = merged.current_context or config.current_context
        merged.clusters += config.clusters
        merged.users += config.users
        merged.contexts += config.contexts
    return merged


def _read(path: Path) -> _Config:
    try:
        documents = TextSource(str(path), path, path.read_bytes()).parse(lambda _: None)
        config = msgspec.convert(next(iter(documents), None) or {}, _Config)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ParseError as error:
        raise InputError(f"{path}:{error.line}: {error.problem}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: this is not a kubeconfig: {error}") from None
    _resolve_paths(config, path.absolute().parent)
    return config


def _resolve_paths(config: _Config, folder: Path) -> None:
    def resolved(name: str) -> str:
        return name and os.path.normpath(folder / name)

    for cluster in (entry.cluster for entry in config.clusters):
        cluster.certificate_authority = resolved(cluster.certificate_authority)
    for user in (entry.user for entry in config.users):
        user.token_file = resolved(user.token_file)
        user.client_certificate = resolved(user.client_certificate)
        user.client_key = resolved(user.client_key)
        # A bare name is looked for on the PATH.
        if user.exec and os.sep in user.exec.command:
            user.exec.command = resolved(user.exec.command)
