"""Runs a kubeconfig's credential plugin.

The kubernetes package would only log a failure and go on anonymously, would wait for ever, and
would hand the plugin the terminal that the explorer is drawing on.
"""

import base64
import json
import os
import subprocess

import msgspec

from podgrid.engine.errors import InputError
from podgrid.engine.model.paths import Json, value_at
from podgrid.engine.sources.kubeconfig import Context

# Long enough to log in through a browser.
PLUGIN_SECONDS = 90
_CLUSTER_INFO = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)


class _Variable(msgspec.Struct):
    name: str
    value: str = ""


class _Plugin(msgspec.Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] = []
    env: list[_Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False


class _Status(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _Credential(msgspec.Struct):
    status: _Status


def user_with_credentials(context: Context) -> Json:
    """The context's user, with the plugin's token or certificate in place of the plugin."""
    user = dict(context.user)
    settings = user.pop("exec", None)
    if settings is None or user.keys() & {"token", "tokenFile"}:
        return user
    try:
        plugin = msgspec.convert(settings, _Plugin)
    except msgspec.ValidationError as error:
        raise InputError(f"the kubeconfig's exec section is invalid: {error}") from None
    status = _run(plugin, context.cluster)
    if status.token:
        user["token"] = status.token
    if status.client_certificate_data:
        user["client-certificate-data"] = base64.b64encode(status.client_certificate_data.encode())
        user["client-key-data"] = base64.b64encode(status.client_key_data.encode())
    return user


def _run(plugin: _Plugin, cluster: Json) -> _Status:
    name = f"the credential plugin {plugin.command}"
    environment = {**os.environ, **{variable.name: variable.value for variable in plugin.env}}
    environment["KUBERNETES_EXEC_INFO"] = json.dumps(_request(plugin, cluster))
    try:
        done = subprocess.run(
            [plugin.command, *plugin.args],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PLUGIN_SECONDS,
        )
    except FileNotFoundError:
        raise InputError(f"{name} is not installed. {plugin.install_hint}".strip()) from None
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
    if not status.token and not (status.client_certificate_data and status.client_key_data):
        raise InputError(f"{name} printed neither a token nor a certificate with its key")
    return status


def _request(plugin: _Plugin, cluster: Json) -> Json:
    spec: Json = {"interactive": False}
    if plugin.provide_cluster_info:
        spec["cluster"] = {key: cluster[key] for key in _CLUSTER_INFO if key in cluster}
        for extension in cluster.get("extensions", ()):
            if value_at(extension, ("name",)) == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension.get("extension")
    return {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
