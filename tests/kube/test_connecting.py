import base64
import json
import ssl
import sys
from urllib.parse import parse_qs

import pytest

from llmaz_migrate.kube import config
from llmaz_migrate.kube.client import connect
from llmaz_migrate.kube.errors import ApiError, NoCredentials, Unreachable
from llmaz_migrate.sandbox import pki
from tests.kube.relays import Loopback, Proxy, Recorder, answer, certify

EXEC_API = "client.authentication.k8s.io/v1"
LONG_AGO = "2001-01-01T00:00:00Z"
PLUGIN = """
import json, os, pathlib
here = pathlib.Path(__file__).parent
(here / "told").write_text(os.environ["KUBERNETES_EXEC_INFO"])
status, *rest = json.loads((here / "statuses").read_text())
(here / "statuses").write_text(json.dumps(rest))
print(json.dumps({"apiVersion": os.environ["API"], "kind": "ExecCredential", "status": status}))
"""


def who(client):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    return client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)["status"]["userInfo"]


@pytest.fixture
def plugin(tmp_path):
    """A user whose plugin prints each status in turn, and fails if it is run once more."""

    def user(*statuses, script=PLUGIN, **more):
        (tmp_path / "statuses").write_text(json.dumps(statuses))
        (tmp_path / "plugin").write_text(f"#!{sys.executable}\n{script}")
        (tmp_path / "plugin").chmod(0o700)
        env = [{"name": "API", "value": EXEC_API}]
        return {"exec": {"apiVersion": EXEC_API, "command": "./plugin", "env": env, **more}}

    return user


def test_a_chain_without_key_identifiers_and_a_path_in_the_address_work(reach, front):
    assert who(reach(server=f"{front.url}/prefix/"))["username"] == "admin"
    assert front.seen[0].path.startswith("/prefix/apis/")


def test_another_authority_or_name_is_refused_with_no_advice_to_stop_verifying(reach, front, tmp_path):
    certify(tmp_path, "other")
    for cluster in ({"certificate_authority": "other.crt"}, {"tls_server_name": "other.test"}):
        with pytest.raises(Unreachable, match="x509") as caught:
            who(reach(**cluster))
        assert "insecure" not in caught.value.cause + caught.value.remedy
    assert front.seen == []


def test_a_kubeconfig_may_itself_turn_verification_off(reach):
    assert who(reach(certificate_authority=None, insecure_skip_tls_verify=True))["username"] == "admin"


@pytest.mark.parametrize("secure", [False, True])
def test_proxy_url_with_a_password_and_tls_server_name_are_used(reach, front, secure):
    with Proxy(front.server_port, front.tls if secure else None) as proxy:
        url = proxy.url.replace("//", "//me:p%40ss@")
        client = reach(server="https://far.test:6443", proxy_url=url, tls_server_name="api.cluster.test")
        assert who(client)["username"] == "admin"
        assert proxy.seen == [("far.test:6443", "Basic " + base64.b64encode(b"me:p@ss").decode())]


def test_https_proxy_is_used(reach, front, monkeypatch):
    with Proxy(front.server_port) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert who(reach(server="https://api.cluster.test"))["username"] == "admin"


def test_a_failing_proxy_is_named_without_its_password(reach, closed_port):
    with Proxy(None) as refusing:
        for port, cause in ((closed_port, "connection refused"), (refusing.server_port, "407")):
            with pytest.raises(Unreachable, match=f"through the proxy http://127.0.0.1:{port}: .*{cause}"):
                who(reach(proxy_url=f"http://me:hunter2@127.0.0.1:{port}"))


def test_an_unreachable_socks_proxy_is_named(reach, closed_port):
    with pytest.raises(Unreachable, match=f"through the proxy socks5://127.0.0.1:{closed_port}: "):
        who(reach(proxy_url=f"socks5://me:hunter2@127.0.0.1:{closed_port}"))


def test_impersonation_is_carried_whole(reach, token, control_plane):
    user = {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x.test/team": ["1", "2"]}}
    authority = str(control_plane.folder / "ca.crt")
    assert who(reach({"token": token, **user}, server=control_plane.server, certificate_authority=authority)) == {
        "username": "zoë",
        "uid": "7",
        "groups": ["a", "b", "system:authenticated"],
        "extra": {"x.test/team": ["1", "2"]},
    }


def test_a_rotated_token_file_is_read_again(reach, token, tmp_path):
    (tmp_path / "token").write_text("expired\n")
    client = reach({"tokenFile": "token"})
    with pytest.raises(ApiError, match="401"):
        who(client)

    (tmp_path / "token").write_text(f"{token}\n")
    assert who(client)["username"] == "admin"


def test_a_client_certificate_is_presented(reach, front, tmp_path):
    key = base64.b64encode(certify(tmp_path, "me", front.ca).key.read_bytes()).decode()
    reach({"client-certificate": "me.crt", "client-key-data": key}).request("GET", "/version")
    assert front.seen[0].certificate == "me"


def test_a_plugin_runs_once_and_is_told_of_the_cluster(reach, plugin, token, front, tmp_path):
    client = reach(plugin({"token": token}, provideClusterInfo=True))
    assert who(client)["username"] == who(client.fork())["username"] == "admin"
    assert json.loads((tmp_path / "told").read_text())["spec"]["cluster"]["server"] == front.url


def test_a_plugin_runs_again_after_expiry_and_after_a_401(reach, plugin, token, front):
    client = reach(plugin({"token": token, "expirationTimestamp": LONG_AGO}, {"token": "revoked"}, {"token": token}))
    assert who(client) == who(client)
    assert [seen.headers["Authorization"].split()[1] for seen in front.seen] == [token, "revoked", token]


def test_a_plugins_renewed_certificate_replaces_the_old_one(reach, plugin, front, tmp_path):
    pairs = [certify(tmp_path, name, front.ca) for name in ("first", "second")]
    statuses = [{"clientCertificateData": p.crt.read_text(), "clientKeyData": p.key.read_text()} for p in pairs]
    client = reach(plugin(statuses[0] | {"expirationTimestamp": LONG_AGO}, statuses[1]))
    for _ in pairs:
        client.request("GET", "/version")
    assert [seen.certificate for seen in front.seen] == ["first", "second"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"script": "print('hunter2'); raise SystemExit('session ended')"}, "exit code 1. session ended"),
        ({"script": "print('hunter2')"}, "printed no"),
        ({"command": "./absent", "installHint": "Get it from IT."}, "Get it from IT."),
        ({"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
def test_a_failed_plugin_is_an_error_and_nothing_is_sent(reach, plugin, front, options, words):
    with pytest.raises(NoCredentials) as caught:
        who(reach(plugin(**options)))
    said = caught.value.cause + caught.value.remedy
    assert words in said and "hunter2" not in said
    assert front.seen == []


def oidc_user(provider, **more):
    fields = {"idp-issuer-url": provider.url, "client-id": "cli", "id-token": "expired", "refresh-token": "first"}
    return {"auth-provider": {"name": "oidc", "config": fields | more}}


@pytest.fixture
def provider(tmp_path):
    ca = pki.authority("provider")
    serving = pki.issue(ca, "127.0.0.1")
    (tmp_path / "provider.crt").write_bytes(ca.certificate)
    (tmp_path / "provider.pem").write_bytes(serving.certificate + serving.key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "provider.pem")
    with Loopback(Recorder, tls) as server:
        server.treat = lambda exchange: server.faults.pop(0)(exchange)
        server.faults = [answer(200, {"token_endpoint": f"{server.url}/token"})]
        yield server


def test_an_oidc_token_is_refreshed_and_saved_for_kubectl(reach, provider, token, tmp_path):
    tokens = {"access_token": "a", "token_type": "Bearer", "id_token": token, "refresh_token": "second"}
    provider.faults.append(answer(200, tokens))

    assert who(reach(oidc_user(provider, **{"idp-certificate-authority": "provider.crt"})))["username"] == "admin"

    assert parse_qs(provider.seen[1].body.decode())["refresh_token"] == ["first"]
    saved = json.loads((tmp_path / "kubeconfig").read_text())["users"][0]["user"]["auth-provider"]["config"]
    assert (saved["id-token"], saved["refresh-token"]) == (token, "second")


def test_a_read_only_kubeconfig_stays_as_it_is_and_the_new_oidc_token_is_used(reach, provider, token, tmp_path):
    provider.faults.append(answer(200, {"access_token": "a", "id_token": token, "refresh_token": "second"}))
    client = reach(oidc_user(provider, **{"idp-certificate-authority": "provider.crt"}))
    (tmp_path / "kubeconfig").chmod(0o400)

    assert who(client)["username"] == "admin"
    assert token not in (tmp_path / "kubeconfig").read_text()


def test_an_identity_provider_is_verified_even_with_no_authority_named(reach, provider):
    with pytest.raises(NoCredentials, match="no new OIDC token"):
        who(reach(oidc_user(provider)))
    assert provider.seen == []


def test_in_a_pod_the_service_account_is_used(front, token, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(token)
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(front.server_port))

    client = connect()

    assert (client.endpoint.context, who(client)["username"]) == ("in-cluster", "admin")
