"""The model has the hazards of lws. Tests marked any_cluster check that claim against the real one."""

import base64
import datetime as dt

import pytest
from cryptography import x509

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.sandbox import install, lws, pki

SECRET = kinds.SECRET.ref(lws.SECRET_NAME, lws.HOME)
LEASE = kinds.LEASE.ref(lws.LEASE_NAME, lws.HOME)


def review(cluster, path, obj):
    pod = name_of(cluster.wait_until(cluster.leader))
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    body["request"] = {"uid": "u", "operation": "CREATE", "object": obj}
    proxy = f"/api/v1/namespaces/{lws.HOME}/pods/https:{pod}:9443/proxy"
    return cluster.client.request("POST", proxy + path, body)["response"]


@pytest.mark.any_cluster
def test_a_pod_of_a_set_with_no_size_is_denied(cluster):
    answer = review(cluster, "/mutate--v1-pod", kinds.POD.new("p", metadata={"labels": {lws.NAME_LABEL: "x"}}))

    assert (answer["uid"], answer["allowed"]) == ("u", False)
    assert "size annotation is unexpectedly missing" in answer["status"]["message"]


@pytest.mark.any_cluster
def test_an_object_of_the_wrong_kind_is_denied_as_a_bad_request(cluster):
    answer = review(cluster, "/mutate--v1-pod", kinds.CONFIG_MAP.new("c"))

    assert (answer["allowed"], answer["status"]["code"]) == (False, 400)


@pytest.mark.any_cluster
@pytest.mark.filterwarnings("ignore:Parsed a serial number")
def test_the_authority_has_serial_zero_and_is_written_over_any_other(cluster):
    data = cluster.client.get(SECRET)["data"]
    assert x509.load_pem_x509_certificate(base64.b64decode(data["ca.crt"])).serial_number == 0
    assert b"BEGIN RSA PRIVATE KEY" in base64.b64decode(data["ca.key"])
    hooks = cluster.client.get(kinds.MUTATING_WEBHOOKS.ref(lws.MUTATING_NAME))
    hooks["webhooks"][0]["clientConfig"]["caBundle"] = base64.b64encode(pki.authority("other").certificate).decode()

    cluster.client.replace(hooks)

    cluster.wait_until(
        lambda: cluster.client.get(Ref.of(hooks))["webhooks"][0]["clientConfig"]["caBundle"] == data["ca.crt"]
    )


@pytest.mark.filterwarnings("ignore:Parsed a serial number")
@pytest.mark.parametrize(
    ("host", "days", "kept"),
    [
        ("lws-webhook-service.lws-system.svc", 99, True),
        ("lws-webhook-service.lws-system.svc", 80, False),
        ("x.svc", 99, False),
    ],
)
def test_a_certificate_is_replaced_only_if_misnamed_or_near_its_end(make_cluster, host, days, kept):
    ca = pki.authority("given")
    serving = pki.issue(ca, host, dt.timedelta(days=days))
    files = {"ca.crt": ca.certificate, "ca.key": ca.key, "tls.crt": serving.certificate, "tls.key": serving.key}
    given = {name: base64.b64encode(content).decode() for name, content in files.items()}

    cluster = make_cluster(lambda objects: next(obj for obj in objects if Ref.of(obj) == SECRET).update(data=given))

    data = cluster.client.get(SECRET)["data"]
    assert data["ca.crt"] == given["ca.crt"]
    assert (data["tls.crt"] == given["tls.crt"]) is kept


def test_an_overwritten_leader_exits_and_nobody_leads_until_the_lease_is_let_go(cluster):
    leader = Ref.of(cluster.leader())
    fence = {"holderIdentity": "fence", "leaseDurationSeconds": 10**8, "renewTime": "2001-01-01T00:00:00.000000Z"}

    def restarts():
        return cluster.client.get(leader)["status"]["containerStatuses"][0]["restartCount"]

    before = restarts()
    cluster.client.patch(LEASE, {"spec": fence})

    cluster.wait_until(lambda: restarts() > before)
    assert not cluster.reconciles(seconds=3)
    assert cluster.lease()["spec"]["holderIdentity"] == "fence"
    cluster.client.patch(LEASE, {"spec": {"holderIdentity": ""}})
    assert cluster.reconciles()


def test_the_lease_is_not_released_on_exit_and_the_webhooks_fail_closed(cluster):
    holder = cluster.lease()["spec"]["holderIdentity"]

    cluster.scale(0)
    cluster.wait_until(lambda: not cluster.lws_pods())

    assert cluster.lease()["spec"]["holderIdentity"] == holder
    assert "failed calling webhook" in cluster.failure_of_request()
    cluster.scale(1)
    install.await_serving(cluster.client)
    assert cluster.reconciles()


def test_without_its_rights_the_leader_does_no_work(cluster):
    binding = kinds.CLUSTER_ROLE_BINDING.ref("lws-manager-rolebinding")
    subjects = cluster.client.get(binding)["subjects"]

    cluster.client.patch(binding, {"subjects": []})
    cluster.wait_until(lambda: not cluster.reconciles(seconds=2))
    assert dig(cluster.leader(), "status", "phase") == "Running"

    cluster.client.patch(binding, {"subjects": subjects})
    assert cluster.reconciles()
