"""What move-operator will not move, and says so before it writes."""

from datetime import timedelta
from itertools import count

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind
from llmaz_migrate.sandbox import pki
from tests.crash.relay import relayed
from tests.crash.tool import run
from tests.kube.relays import forward, reset
from tests.support.widgets import HOME, LEASE, NAME, SERVICE
from tests.support.widgets.cert_manager import encoded
from tests.support.widgets.cluster import MOVE
from tests.support.widgets.manifest import HOST, authority, definition, manifest


def key_pair_for(*hosts):
    """Secret data with a certificate that has several names."""
    ca, pair = authority(), pki.issue(authority(), hosts[0])
    issued = x509.load_pem_x509_certificate(pair.certificate)
    validity = issued.not_valid_before_utc, issued.not_valid_after_utc
    builder = x509.CertificateBuilder(issued.issuer, issued.subject, issued.public_key(), 1, *validity)
    builder = builder.add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
    signed = builder.sign(pki.load_key(ca.key), hashes.SHA256())
    return encoded({"tls.crt": signed.public_bytes(serialization.Encoding.PEM), "tls.key": pair.key})


def test_each_obstacle_is_refused_by_name_in_one_pass_and_nothing_is_written(install):
    objects = manifest("rotated", pki.authority("ending", timedelta(days=60)))
    settings = {"config.yaml": f"leaderElection:\n  resourceNamespace: {HOME}\nworkers: 3\n"}
    objects.insert(0, kinds.CONFIG_MAP.new("settings", HOME, data=settings))
    objects.pod["volumes"].append({"name": "settings", "configMap": {"name": "settings"}})
    objects.container["args"] += ["--elect=false", f"--namespace={HOME}"]
    objects.container["env"] = [{"name": "DB_PASSWORD", "value": f"{HOME}.hunter2"}]
    objects.one(kinds.DEPLOYMENT)["metadata"]["labels"] = {"olm.owner": "widgets.v1"}
    cluster = install(objects)
    pod = objects.pod | {"hostNetwork": True}
    pod["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "widget-data"}})
    cluster.client.patch(kinds.DEPLOYMENT.ref(NAME, HOME), {"spec": {"paused": True, "template": {"spec": pod}}})
    before = cluster.dump()

    found = cluster.findings("--set=rewrite=manager/--namespace")

    assert {"olm", "host-network", "volume-claim", "no-election", "ca-expiring"} <= found.keys()
    assert "widget-data" in found["volume-claim"]
    asked = found["namespace-mentioned"]
    assert f"resourceNamespace: {HOME}" in asked and "workers" not in asked
    assert "--set rewrite=manager/--namespace,configmap/settings/config.yaml." in asked
    assert "--set keep=manager/DB_PASSWORD." in asked and "hunter2" not in asked
    cluster.tool("apply", *MOVE, "--yes", expect=3)
    assert cluster.dump() == before


def test_leader_only_webhooks_a_stale_ca_a_url_and_a_host_port_are_found_beforehand(install):
    objects = manifest("static")
    objects.one(kinds.SECRET)["data"] |= key_pair_for(HOST, "localhost")
    objects.container["args"].append("--serve=leader")
    objects.container["ports"] = [{"containerPort": 1234}]
    objects.without(kinds.MUTATING_WEBHOOKS)
    del objects.one(kinds.CRD)["spec"]["conversion"]
    cluster = install(objects)
    stale = manifest("static", pki.authority("stale")).one(kinds.MUTATING_WEBHOOKS)
    stale["webhooks"][0]["rules"] = []
    by_url = {"name": "by-url.example.com", "clientConfig": {"url": "https://localhost/default"}}
    stale["webhooks"].append(stale["webhooks"][0] | by_url)
    cluster.client.create(stale)
    objects.container["ports"][0]["hostPort"] = 1234
    cluster.client.patch(
        kinds.DEPLOYMENT.ref(NAME, HOME), {"spec": {"paused": True, "template": {"spec": objects.pod}}}
    )

    found = cluster.findings()

    assert {"leader-only-webhooks", "ca-mismatch", "host-port"} <= found.keys()
    assert "localhost" in found["webhook-url"]
    holder = cluster.client.get(kinds.LEASE.ref(LEASE, HOME))["spec"]["holderIdentity"].partition("_")[0]
    asked = count()

    def lossy(exchange):
        to_leader = "/proxy/" in exchange.path and holder in exchange.path
        (reset if to_leader and next(asked) < 2 else forward)(exchange)

    with relayed(cluster.kubeconfig, lossy) as kubeconfig:
        assert "leader-only-webhooks" in run(cluster, "plan", *MOVE, kubeconfig=kubeconfig, expect=3)


def test_an_owner_an_external_issuer_a_shared_ca_and_a_node_port_are_found_beforehand(install):
    objects, issuer = manifest("cert-manager"), Kind("vault.example.com/v1", "VaultIssuer")
    objects.one(kinds.SERVICE)["spec"]["type"] = "NodePort"
    webhooks = objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"]
    elsewhere = {"name": "other.example.com", "clientConfig": {"service": {"name": "other", "namespace": "default"}}}
    webhooks.append(webhooks[0] | elsewhere | {"rules": []})  # with no rule, it is never called
    cluster = install([*objects, definition(issuer)])
    client = cluster.client
    uid = client.create(kinds.CONFIG_MAP.new("installation", HOME))["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "installation", "uid": uid}
    client.patch(kinds.DEPLOYMENT.ref(NAME, HOME), {"metadata": {"ownerReferences": [owner]}})
    external = {"group": issuer.group, "kind": issuer.name, "name": "vault"}
    client.patch(kinds.CERTIFICATE.ref("serving", HOME), {"spec": {"issuerRef": external}})

    found = cluster.findings()

    assert "ConfigMap installation" in found["owned"] and "VaultIssuer vault" in found["issuer-unknown"]
    assert NAME in found["shared-injection"] and f"{HOME}/{SERVICE}" in found["address-changes"]
