"""Each kubeconfig is given to the real kubectl and to podgrid, against servers that record them."""

import base64
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml

from podgrid_engine.sources.loading import SourceSpec, load
from podgrid_engine.support.errors import InputError
from tests.support.certificates import BEHIND_PROXY, pem
from tests.support.controlplane import binaries, needs_control_plane
from tests.support.recording import kubeconfig, plugin, recorder

pytestmark = needs_control_plane

PROGRAMS = binaries()
REFUSED = "refused"
TOKEN, BEARER = {"token": "t"}, {"authorization": "Bearer t"}
CA = "certificate-authority"
ALICE = {"client-certificate": "alice.crt", "client-key": "alice.key"}
HIDDEN = f"https://{BEHIND_PROXY}"
NAMED = {**BEARER, "server name": BEHIND_PROXY}
LOGIN = "me:p%40ss%3A%C3%A9"
EXEC_INFO = "json.dumps(json.loads(os.environ['KUBERNETES_EXEC_INFO']), sort_keys=True)"


def b64(text):
    return base64.b64encode(text.encode()).decode()


def jwt(expiry):
    return f"e30.{b64(json.dumps({'exp': expiry})).rstrip('=')}.x"


BASIC = f"Basic {b64('me:p@ss:é')}"
VALID = jwt(int(time.time()) + 86400)


def oidc(token):
    issuer = {"idp-issuer-url": "https://<api>", "idp-certificate-authority-data": "<ca>"}
    config = {**issuer, "client-id": "c", "id-token": token, "refresh-token": "first"}
    return {"auth-provider": {"name": "oidc", "config": config}}


def case(seen, user=TOKEN, server="https://<api>", cluster=None, **more):
    """`seen` is what the server must see, and `proxied` what the proxy must."""
    given = {"cluster": cluster or {}, "env": {}, "proxied": None, "write": yaml.safe_dump}
    return SimpleNamespace(seen=seen, user=user, server=server, **given | {"name": "test"} | more)


def through(proxy, login=None, **more):
    proxied = {"to": BEHIND_PROXY, "login": login}
    return case(NAMED, server=HIDDEN, cluster={"proxy-url": proxy}, proxied=proxied, **more)


CASES = {
    "certificates without key identifiers": case(BEARER),
    "an embedded authority": case(BEARER, cluster={CA: None, f"{CA}-data": "<ca>"}),
    "an authority that is no root": case(BEARER, cluster={CA: "intermediate.crt"}),
    "the server's own certificate as authority": case(BEARER, cluster={CA: "server.crt"}),
    "a bundle with comments": case(BEARER, cluster={CA: "bundle.crt"}),
    "another authority": case(REFUSED, cluster={CA: "stranger.crt"}),
    "an authority that is no certificate": case(REFUSED, cluster={CA: "token"}),
    "no authority": case(REFUSED, cluster={CA: None}),
    "the system's authority": case(BEARER, cluster={CA: ""}, env={"SSL_CERT_FILE": "<dir>/ca.crt"}),
    "no verification": case(BEARER, cluster={CA: None, "insecure-skip-tls-verify": True}),
    "no verification, yet an authority": case(REFUSED, cluster={"insecure-skip-tls-verify": True}),
    "tls-server-name": case(
        {**BEARER, "server name": "kubernetes"}, cluster={"tls-server-name": "kubernetes"}
    ),
    "a wrong tls-server-name": case(REFUSED, cluster={"tls-server-name": "other"}),
    "disable-compression": case(
        {**BEARER, "compressed": False}, cluster={"disable-compression": True}
    ),
    "a server with a path": case(
        {**BEARER, "path": "/k8s/c-1/version"}, server="https://<api>/k8s/c-1/"
    ),
    "a server without a scheme": case({}, server="<plain>"),
    "a server with a login": case({"authorization": BASIC}, server=f"https://{LOGIN}@<api>"),
    "a token over http": case({}, server="http://<plain>"),
    "a password over http": case({}, {"username": "me", "password": "p"}, "http://<plain>"),
    "a plugin over http": case({}, plugin("1 / 0"), "http://<plain>"),
    "a redirect": case({**BEARER, "path": "/moved/version"}, redirect="https://<api>"),
    "a proxy": through("http://<proxy>"),
    "a proxy with a password": through(f"http://{LOGIN}@<proxy>", BASIC),
    "a proxy over https": through(f"https://{LOGIN}@<tls-proxy>", BASIC),
    "socks5": through("socks5://<proxy>"),
    "socks5 with a password": through(f"socks5://{LOGIN}@<proxy>", "me:p@ss:é"),
    "proxy-url beside NO_PROXY": through("http://<proxy>", env={"NO_PROXY": "*", "no_proxy": "*"}),
    "proxy-url beside HTTPS_PROXY": through("http://<proxy>", env={"HTTPS_PROXY": "a:b@<proxy>"}),
    "proxy-url to loopback": case(
        BEARER, cluster={"proxy-url": "http://<proxy>"}, proxied={"to": "127.0.0.1", "login": None}
    ),
    "proxy-url of another scheme": case(REFUSED, cluster={"proxy-url": "ftp://<proxy>"}),
    "HTTPS_PROXY": through(None, BASIC, env={"HTTPS_PROXY": f"http://{LOGIN}@<proxy>"}),
    "https_proxy without a scheme": through(None, env={"https_proxy": "<proxy>"}),
    "HTTPS_PROXY with socks5": through(None, env={"HTTPS_PROXY": "socks5://<proxy>"}),
    "HTTPS_PROXY and loopback": case(BEARER, env={"HTTPS_PROXY": "http://<proxy>"}),
    "tokenFile": case({"authorization": "Bearer fresh"}, {"tokenFile": "token"}),
    "tokenFile beside a stale token": case(
        {"authorization": "Bearer fresh"}, {**TOKEN, "tokenFile": "token"}
    ),
    "a missing tokenFile beside a token": case(BEARER, {**TOKEN, "tokenFile": "gone"}),
    "an empty tokenFile": case(REFUSED, {"tokenFile": os.devnull}),
    "a missing tokenFile": case(REFUSED, {"tokenFile": "gone"}),
    "a password": case({"authorization": BASIC}, {"username": "me", "password": "p@ss:é"}),
    "a password and a token": case(REFUSED, {**TOKEN, "username": "me", "password": "p"}),
    "a certificate": case({"certificate": "alice"}, ALICE),
    "a certificate and a token": case({**BEARER, "certificate": "alice"}, ALICE | TOKEN),
    "a certificate with another's key": case(REFUSED, {**ALICE, "client-key": "ca.key"}),
    "a certificate without a key": case(REFUSED, {"client-certificate": "alice.crt"}),
    "impersonation": case(
        {
            **BEARER,
            "impersonate-user": "zoë",
            "impersonate-uid": "7",
            "impersonate-group": "a|b",
            "impersonate-extra-acme.com%2fteam%25": "x|z",
        },
        {
            **TOKEN,
            "as": "zoë",
            "as-uid": "7",
            "as-groups": ["a", "b"],
            "as-user-extra": {"acme.com/team%": ["x", "z"]},
        },
    ),
    "groups without a user": case(REFUSED, {**TOKEN, "as-groups": ["a"]}),
    "oidc": case({"authorization": f"Bearer {VALID}"}, oidc(VALID)),
    "oidc that has expired": case({"authorization": f"Bearer {VALID}"}, oidc(jwt(1))),
    "a removed auth-provider": case(REFUSED, {"auth-provider": {"name": "gcp"}}),
    "a plugin's env": case(
        BEARER, plugin("dict(token=os.environ['A'])", env=[{"name": "A", "value": "t"}])
    ),
    "null fields in a plugin's reply": case(
        BEARER,
        plugin("dict(token='t', clientKeyData=None, expirationTimestamp=None)", env=None),
    ),
    "a plugin's certificate": case(
        {"certificate": "alice"},
        plugin(
            "dict(token=None, clientCertificateData=open('<dir>/alice.crt').read(),"
            "clientKeyData=open('<dir>/alice.key').read())"
        ),
    ),
    "a plugin beside the kubeconfig": case(BEARER, plugin("dict(token='t')", command="./python")),
    "a plugin runs in the current folder": case(
        {"authorization": "Bearer work"}, plugin("dict(token=os.path.basename(os.getcwd()))")
    ),
    "a plugin beside a token": case(BEARER, plugin("1 / 0") | TOKEN),
    "a plugin beside an empty token": case(BEARER, plugin("dict(token='t')") | {"token": ""}),
    "a plugin beside a certificate": case({"certificate": "alice"}, plugin("1 / 0") | ALICE),
    "a plugin that fails": case(REFUSED, plugin("1 / 0")),
    "a plugin that needs a terminal": case(
        REFUSED, plugin("dict(token='t')", interactiveMode="Always")
    ),
    "tab-indented JSON": case(BEARER, write=lambda config: json.dumps(config, indent="\t")),
    "a trailing ---": case(BEARER, write=lambda config: f"---\n{yaml.safe_dump(config)}---\n"),
    **{
        f"a context named {name}": case(
            BEARER, name=name, write=lambda config: yaml.safe_dump(config).replace("'", "")
        )
        for name in ("2024-01-02", "2024-01-02T10:00:00Z", "12:30")
    },
}


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """The servers, and a folder with the files that the kubeconfigs name."""
    folder = shutil.copytree(pem(""), tmp_path / "kube")
    (folder / "token").write_text("fresh\n")
    bundle = f"# Főtanúsítvány\n{pem('stranger.crt').read_text()}{pem('ca.crt').read_text()}"
    (folder / "bundle.crt").write_text(bundle, "utf-8")
    (folder / "python").symlink_to(plugin("")["exec"]["command"])
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
    monkeypatch.setenv("KUBECONFIG", str(folder / "config"))
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    with ExitStack() as stack:
        api, plain = (stack.enter_context(recorder(tls)) for tls in (True, False))
        api.id_token = VALID
        proxies = [stack.enter_context(recorder(tls, api.server_port)) for tls in (False, True)]
        yield SimpleNamespace(folder=folder, api=api, plain=plain, proxies=proxies)


def filled(bench, text):
    values = {
        "<api>": bench.api.address,
        "<plain>": bench.plain.address,
        "<proxy>": bench.proxies[0].address,
        "<tls-proxy>": bench.proxies[1].address,
        "<dir>": str(bench.folder),
        "<ca>": b64(pem("ca.crt").read_text()),
    }
    for name, value in values.items():
        text = text.replace(name, value)
    return text


def write(bench, config, dump=yaml.safe_dump, name="config"):
    (bench.folder / name).write_text(dump(json.loads(filled(bench, json.dumps(config)))))


def kubectl():
    command = [PROGRAMS / "kubectl", "version"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def podgrid():
    try:
        return load(SourceSpec()).server_version == "v1.34.0"
    except InputError:
        return False


def outcome(bench, client):
    """What the server saw last, and what a proxy did."""
    for server in (bench.api, bench.plain, *bench.proxies):
        server.seen.clear()
    connected = client()
    seen = bench.api.seen + bench.plain.seen
    proxied = next((each for proxy in bench.proxies for each in proxy.seen), None)
    return (seen[-1] if connected else seen or REFUSED), proxied


@pytest.mark.parametrize("client", [kubectl, podgrid])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_server_sees_the_same(bench, monkeypatch, case, client):
    for name, value in case.env.items():
        monkeypatch.setenv(name, filled(bench, value))
    bench.api.redirect = filled(bench, getattr(case, "redirect", ""))
    write(bench, kubeconfig(case.server, case.user, case.name, **case.cluster), case.write)
    seen = REFUSED if case.seen == REFUSED else {"path": "/version", **case.seen}
    assert outcome(bench, client) == (seen, case.proxied)


@pytest.mark.parametrize("provided", [False, True])
@pytest.mark.parametrize("extended", [False, True])
def test_a_plugin_is_told_the_same(bench, provided, extended):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    more = {"tls-server-name": "kubernetes", "proxy-url": "http://<proxy>"}
    more |= {"disable-compression": True, "extensions": [{"name": "b", "extension": {}}, extension]}
    user = plugin(f"dict(token={EXEC_INFO})", provideClusterInfo=provided)
    write(bench, kubeconfig("https://<api>", user, **(more if extended else {})))
    seen, _ = told = outcome(bench, kubectl)
    assert outcome(bench, podgrid) == told
    assert (f"{CA}-data" in seen["authorization"]) == provided


@pytest.mark.parametrize("client", [kubectl, podgrid])
def test_the_first_file_decides_an_entry_whole(bench, monkeypatch, client):
    (bench.folder / "other").mkdir()
    users = {"users": [{"name": "test", "user": ALICE}], "current-context": "test"}
    write(bench, users)
    second = kubeconfig("https://<api>", TOKEN, **{CA: "../ca.crt"}) | {"current-context": "gone"}
    write(bench, second, name="other/config")
    files = (str(bench.folder / name) for name in ("gone", "config", "other/config"))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert outcome(bench, client) == ({"path": "/version", "certificate": "alice"}, None)


def test_a_renewed_oidc_login_still_serves_kubectl(bench):
    write(bench, kubeconfig("https://<api>", oidc(jwt(1))))
    assert podgrid()
    assert "refresh-token: second" in (bench.folder / "config").read_text()


# In the rest, podgrid is more careful than kubectl.


def test_nothing_about_the_user_goes_over_http(bench):
    write(bench, kubeconfig("http://me:p@<plain>", {**TOKEN, "as": "bob", "as-groups": ["a"]}))
    assert "not read as bob" in load(SourceSpec()).assumptions[0]
    assert bench.plain.seen == [{"path": "/version"}]


@pytest.mark.parametrize("tls", [False, True])
def test_a_redirect_to_another_server_carries_no_token(bench, tls):
    write(bench, kubeconfig("https://<api>", {**TOKEN, "as": "bob"}))
    with recorder(tls) as other:
        bench.api.redirect = other.url
        assert podgrid()
        assert other.seen == [{"path": "/moved/version"}]
