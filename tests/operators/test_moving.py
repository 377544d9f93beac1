"""move-operator on the model operator, which has a defaulting and a conversion webhook."""

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, annotations_of, name_of
from llmaz_migrate.sandbox import pki
from tests.crash.harness import comparable
from tests.support.widgets import CRD, HOME, NAME, SECRET, SERVICE, TARGET
from tests.support.widgets.cert_manager import INJECT
from tests.support.widgets.cluster import MOVE
from tests.support.widgets.manifest import (
    HOST,
    LABELS,
    api_service,
    autoscaler,
    deployment,
    grant,
    manifest,
    secret_data,
)

NEW_HOST = f"{SERVICE}.{TARGET}.svc"


def test_an_unknown_operator_moves_with_all_that_belongs_to_it_and_comes_back_as_it_was(install):
    objects = manifest("rotated")
    scraped = {"selector": {}, "namespaceSelector": {"matchNames": [HOME]}}
    objects.container["args"] += [f"--self=https://{HOST}", f"--database=db.{HOME}.svc", f"--watch={HOME}"]
    objects.container["env"] = [{"name": "POD_NAMESPACE", "value": HOME}]
    objects += [
        kinds.DISRUPTION_BUDGET.new(NAME, HOME, spec={"minAvailable": 1, "selector": {"matchLabels": LABELS}}),
        autoscaler(),
        api_service(),
        kinds.SERVICE_MONITOR.new(NAME, HOME, spec=scraped | {"endpoints": [{"tlsConfig": {"serverName": HOST}}]}),
        kinds.CONFIG_MAP.new("notes", HOME),
        kinds.NAMESPACE.new(TARGET),
        *grant(TARGET, ["leases"]),  # it has the same rights there already
        deployment("neighbour", TARGET, "other:1"),  # with the label that the Service selects
    ]
    cluster = install(objects)
    get, before = cluster.client.get, comparable(cluster.dump(), "original")

    planned = " ".join(cluster.tool("plan", *MOVE, "--diff", "--set=keep=manager/--watch").split())
    output = cluster.moved("--set=keep=manager/--watch")

    assert "rights-move" in output
    container = get(kinds.DEPLOYMENT.ref(NAME, TARGET))["spec"]["template"]["spec"]["containers"][0]
    assert container["args"][-3:] == [f"--self=https://{NEW_HOST}", f"--database=db.{HOME}.svc", f"--watch={HOME}"]
    assert container["env"] == [{"name": "POD_NAMESPACE", "value": TARGET}]
    narrowed = LABELS | {"llmaz-migrate.io/operator": NAME}
    assert get(kinds.SERVICE.ref(SERVICE, TARGET))["spec"]["selector"] == narrowed
    assert get(kinds.DISRUPTION_BUDGET.ref(NAME, TARGET))["spec"]["selector"] == {"matchLabels": narrowed}
    assert get(kinds.AUTOSCALER.ref(NAME, TARGET))["spec"]["maxReplicas"] == 3
    monitor = get(kinds.SERVICE_MONITOR.ref(NAME, TARGET))["spec"]
    assert monitor["namespaceSelector"] == {"matchNames": [TARGET]}
    assert monitor["endpoints"] == [{"tlsConfig": {"serverName": NEW_HOST}}]
    assert [subject["namespace"] for subject in get(kinds.ROLE_BINDING.ref(NAME, TARGET))["subjects"]] == [TARGET]
    assert get(kinds.API_SERVICE.ref(name_of(api_service())))["spec"]["service"]["namespace"] == TARGET
    assert output.index(f"delete HorizontalPodAutoscaler {HOME}") < output.index(f"create Deployment {TARGET}")
    assert f"Service {HOME}/{SERVICE}: the API server calls it" in planned
    assert "ConfigMap notes" in planned and get(kinds.CONFIG_MAP.ref("notes", HOME))

    cluster.rolled_back()

    assert comparable(cluster.dump(), "original") == before


@pytest.mark.slow
def test_cert_manager_gives_the_copy_a_new_ca_and_no_request_or_read_fails(install):
    cluster = install(manifest("cert-manager"), helm=True)
    get = cluster.client.get
    old_ca = get(kinds.SECRET.ref(SECRET, HOME))["data"]["ca.crt"]

    cluster.moved()

    new_ca = get(kinds.SECRET.ref(SECRET, TARGET))["data"]["ca.crt"]
    assert new_ca != old_ca
    assert get(kinds.MUTATING_WEBHOOKS.ref(NAME))["webhooks"][0]["clientConfig"]["caBundle"] == new_ca
    for caller in (get(kinds.CRD.ref(CRD)), cluster.recorded(kinds.CRD), cluster.recorded(kinds.MUTATING_WEBHOOKS)):
        assert annotations_of(caller)[INJECT] == f"{TARGET}/serving"
    assert cluster.recorded(kinds.CERTIFICATE)["spec"]["dnsNames"] == [NEW_HOST]

    cluster.rolled_back()

    assert get(kinds.SECRET.ref(SECRET, HOME))["data"]["ca.crt"] == old_ca
    assert cluster.recorded(kinds.CERTIFICATE)["spec"]["dnsNames"] == [HOST]


@pytest.mark.slow
def test_a_static_certificate_needs_a_supplied_one_whose_ca_is_proven_on_the_conversion_webhook(install):
    objects = manifest("static")
    objects.without(kinds.MUTATING_WEBHOOKS)
    cluster = install(objects, helm=True)
    other = pki.authority("another CA")
    good, misnamed = secret_data(other, NEW_HOST), secret_data(other, HOST)
    for name, data in (("good", good), ("misnamed", misnamed)):
        cluster.client.create(kinds.SECRET.new(name, "default", data=data))

    assert "--set certificate-secret=NAMESPACE/NAME" in cluster.findings()["ca-key-missing"]
    assert NEW_HOST in cluster.findings("--set=certificate-secret=default/misnamed")["certificate-unusable"]
    output = cluster.moved("--set=certificate-secret=default/good")

    assert output.rindex("trusts the webhook") < output.rindex(f"patch CustomResourceDefinition {CRD}")
    assert cluster.recorded(kinds.SECRET)["data"] == good
    assert cluster.recorded(kinds.CRD)["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"] == good["ca.crt"]
    cluster.rolled_back()


@pytest.mark.slow
def test_a_conversion_webhook_that_the_api_server_would_distrust_is_never_switched_to(install):
    objects = manifest("static")
    objects.without(kinds.MUTATING_WEBHOOKS)
    cluster = install(objects)

    with cluster.witness() as seen:
        options = ("--skip-check=ca-key-missing", "--set=gate-timeout=10", "--yes")
        output = cluster.tool("apply", *MOVE, *options, expect=1)

    assert "x509" in output and "rolled back" in output, output
    assert seen.harm == []
    cluster.assert_only_in(HOME)


@pytest.mark.slow
def test_pods_that_sign_their_own_certificate_take_their_ca_along_and_are_refused_without_it(install):
    cluster = install(manifest("in-memory"), helm=True)
    configuration = cluster.client.get(kinds.MUTATING_WEBHOOKS.ref(NAME))
    unused = configuration["webhooks"][0] | {"rules": []}
    unused["clientConfig"]["caBundle"] = secret_data(pki.authority("in no Secret"))["ca.crt"]
    stranger = cluster.client.create(kinds.MUTATING_WEBHOOKS.new("stranger", webhooks=[unused]))
    assert "certificate-unknown" in cluster.findings()
    cluster.client.delete(Ref.of(stranger))

    cluster.moved()


def without_webhooks(objects):
    objects.without(kinds.MUTATING_WEBHOOKS)
    del objects.one(kinds.CRD)["spec"]["conversion"]
    return objects


@pytest.mark.slow
def test_with_no_election_and_no_webhook_the_old_copy_stops_before_the_new_one_starts(install):
    objects = without_webhooks(manifest("static"))
    objects.container["args"].append("--elect=false")
    objects.one(kinds.DEPLOYMENT)["spec"]["replicas"] = 1
    cluster = install(objects)

    assert "recreate" in cluster.moved()
    cluster.rolled_back()


@pytest.mark.slow
def test_a_lone_pod_that_serves_only_as_leader_is_not_switched_to_and_moves_by_recreate(install):
    objects = manifest("rotated")
    objects.container["args"].append("--serve=leader")
    objects.one(kinds.DEPLOYMENT)["spec"]["replicas"] = 1
    cluster = install(objects)

    with cluster.witness() as seen:
        output = cluster.tool("apply", *MOVE, "--set=gate-timeout=25", "--yes", expect=1)
    assert "serves only once it leads" in " ".join(output.split())
    assert seen.harm == []

    with cluster.witness() as seen:
        assert "WILL BE REFUSED" in cluster.tool("apply", *MOVE, "--strategy=recreate", "--yes")
    assert seen.two_leaders == []
    cluster.assert_only_in(TARGET)
