"""Logs in, with the kubernetes client's loader."""

import base64
import json
import subprocess
from pathlib import Path
from typing import Any

import msgspec
from kubernetes.client import Configuration
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import KubeConfigLoader

from podgrid.engine.errors import InputError
from podgrid.engine.model.paths import Json, value_at
from podgrid.engine.sources.kubeconfig import Context

# Long enough to log in through a browser.
PLUGIN_SECONDS = 90


class _Status(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _Credential(msgspec.Struct):
    status: _Status


def log_in(context: Context) -> Any:
    """The client's Configuration. A context serves once: its plugin's answer is kept in it."""
    user = context.user
    if user and "exec" in user and not ("token" in user or "tokenFile" in user):
        user.value.update(_ask_plugin(context))
        del user.value["exec"]
    configuration = Configuration()
    # With no persister, a refreshed token is never written back.
    loader = KubeConfigLoader(context.kubeconfig, context.name, config_base_path=None)
    loader.load_and_set(configuration)
    return configuration


def _ask_plugin(context: Context) -> Json:
    """The client prepares the command, but does not run it.

    It would only log a failure and go on anonymously, would wait for ever, and would hand the
    plugin the terminal that the explorer is drawing on.
    """
    settings = context.user["exec"]
    plugin = ExecProvider(settings, Path(settings.path).absolute().parent, context.cluster)
    name = f"the credential plugin {settings['command']}"
    try:
        done = subprocess.run(
            plugin.args,
            env={**plugin.env, "KUBERNETES_EXEC_INFO": _request(plugin)},
            cwd=plugin.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PLUGIN_SECONDS,
        )
    except FileNotFoundError:
        hint = settings.safe_get("installHint") or ""
        raise InputError(f"{name} is not installed. {hint}".strip()) from None
    except OSError as error:
        raise InputError(f"{name} cannot be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise InputError(
            f"{name} did not finish in {PLUGIN_SECONDS} seconds. Log in with kubectl first."
        ) from None
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[-500:]
        raise InputError(f"{name} failed: {complaint or f'exit status {done.returncode}'}")
    try:
        status = msgspec.json.decode(done.stdout, type=_Credential).status
    except ValueError:
        status = _Status()
    fields: Json = {"token": status.token} if status.token else {}
    if status.client_certificate_data and status.client_key_data:
        fields["client-certificate-data"] = base64.b64encode(
            status.client_certificate_data.encode()
        )
        fields["client-key-data"] = base64.b64encode(status.client_key_data.encode())
    if not fields:
        raise InputError(f"{name} printed neither a token nor a certificate with its key")
    return fields


def _request(plugin: Any) -> str:
    spec: Json = {"interactive": False}
    if plugin.cluster:
        spec["cluster"] = dict(plugin.cluster.value)
        for extension in spec["cluster"].pop("extensions", ()):
            if value_at(extension, ("name",)) == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension.get("extension")
    return json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
