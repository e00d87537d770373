"""Who podgrid says that it is: the headers and the certificate that kubectl would send."""

import base64
import json
import os
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct

from podgrid_engine.sources.live.credential_plugin import PLUGIN_SECONDS, Lender, ask_plugin
from podgrid_engine.sources.live.kubeconfig import AuthProvider, KubeContext, User, read_context
from podgrid_engine.sources.live.transport import configured, server_url
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.struct_fields import shown_without

# The signs that a header's name may hold, less the percent sign, which escapes the others.
_NAME_SIGNS = "!#$&'*+-.^_`|~"
# kubectl renews an OIDC token this many seconds before it expires.
_EXPIRY_MARGIN = 10


@shown_without("headers", "certificate")
class Credentials(Struct, frozen=True):
    headers: tuple[tuple[str, str], ...] = ()
    # The fields of a kubeconfig's user that give a certificate and its key.
    certificate: Mapping[str, str] = {}


def log_in(context: KubeContext, lend: Lender | None) -> Credentials:
    """Over plain http there are no credentials. The client would send them for anyone to read."""
    user, url = context.user, server_url(context.cluster)
    if url.scheme != "https":
        return Credentials()
    headers = list(_impersonation(user))
    authorization, certificate = _authorization(user), _certificate(user)
    if user.auth_provider and not authorization:
        authorization = _header(token=_id_token(context, user.auth_provider))
    elif user.exec and not (authorization or certificate):
        answer = ask_plugin(context, user.exec, lend)
        authorization = _header(token=answer.token)
        if answer.client_certificate_data and answer.client_key_data:
            certificate = {
                "client-certificate-data": _base64(answer.client_certificate_data),
                "client-key-data": _base64(answer.client_key_data),
            }
    if url.auth:
        name, _, password = url.auth.partition(":")
        authorization = _header(username=unquote(name), password=unquote(password))
    if authorization:
        headers.append(("Authorization", authorization))
    return Credentials(tuple((name, _sendable(value)) for name, value in headers), certificate)


def _authorization(user: User) -> str:
    token = _token(user)
    if token and (user.username or user.password):
        raise InputError("the kubeconfig's user has both a token and a password. Remove one.")
    return _header(token, user.username, user.password)


def _header(token: str = "", username: str = "", password: str = "") -> str:
    user = {"token": token, "username": _as_utf8(username), "password": _as_utf8(password)}
    return configured({}, user).get_api_key_with_prefix("BearerToken") or ""


def _as_utf8(text: str) -> str:
    """The client sends Latin-1, and the server reads UTF-8."""
    return text.encode().decode("latin-1")


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _token(user: User) -> str:
    """kubectl prefers the file, which is what gets renewed. The client prefers a stale token."""
    if not user.token_file:
        return user.token
    try:
        # A file is empty for a moment while it is renewed. That must not make the user anonymous.
        if not (token := Path(user.token_file).read_text("utf-8", "replace").strip()):
            raise ValueError("it is empty")
        return token
    except (OSError, ValueError) as error:
        if user.token:
            return user.token
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot read the tokenFile {user.token_file}: {reason}") from None


def _certificate(user: User) -> dict[str, str]:
    if not (user.client_certificate or user.client_certificate_data):
        return {}
    if not (user.client_key or user.client_key_data):
        raise InputError("the kubeconfig's user has a client-certificate but no client-key")
    fields = msgspec.to_builtins(user)
    return {key: value for key, value in fields.items() if key.startswith("client-")}


def _impersonation(user: User) -> Iterator[tuple[str, str]]:
    """The client ignores these fields."""
    if user.as_user:
        yield "Impersonate-User", user.as_user
    elif user.as_uid or user.as_groups or user.as_user_extra:
        raise InputError("the kubeconfig's as-uid, as-groups and as-user-extra need a user in `as`")
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    for group in user.as_groups:
        yield "Impersonate-Group", group
    for key, values in user.as_user_extra.items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe=_NAME_SIGNS)}", value


def _sendable(value: str) -> str:
    """The HTTP library's own complaint would quote the token."""
    if not (text := value.strip()).isprintable():
        raise InputError("the kubeconfig's token or user name has characters that HTTP cannot send")
    return _as_utf8(text)


def _id_token(context: KubeContext, provider: AuthProvider) -> str:
    """kubectl renews it and saves the next refresh token. The client may not verify the issuer."""
    if provider.name != "oidc":
        raise InputError(
            f"kubectl no longer has the auth-provider {provider.name!r}. "
            "Use your cloud's credential plugin."
        )
    if token := _unexpired(provider):
        return token
    files = os.pathsep.join(map(str, context.files))
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        subprocess.run(
            ["kubectl", f"--context={context.name}", "get", "--raw=/version"],
            env={**os.environ, "KUBECONFIG": files},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PLUGIN_SECONDS,
        )
    if token := _unexpired(read_context(files, context.name).user.auth_provider or provider):
        return token
    raise InputError("the OIDC id-token has expired, and kubectl could not renew it. Log in again.")


def _unexpired(provider: AuthProvider) -> str:
    token = provider.config.get("id-token", "")
    with suppress(ValueError, LookupError, TypeError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        if claims["exp"] > time.time() + _EXPIRY_MARGIN:
            return token
    return ""
