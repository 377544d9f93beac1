import base64
import re

import pytest

from llmaz_migrate.helm import records
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import Ref, annotations_of, dig
from llmaz_migrate.operators import certificates
from llmaz_migrate.sandbox import lws
from tests.support.cluster import Cluster, lws_deployment

BINDING = kinds.CLUSTER_ROLE_BINDING.ref("lws-manager-rolebinding")
WEBHOOKS = kinds.VALIDATING_WEBHOOKS.ref("lws-validating-webhook-configuration")
OLD = kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, lws.HOME)


def end_state(cluster):
    """Without what differs between any two runs: their names, times and keys, and the journal."""
    state = {name: obj for name, obj in cluster.dump().items() if not re.search(r" llmaz-migrate(/|$)", name)}
    for obj in state.values():
        if marks.CREATED_BY_RUN in annotations_of(obj):
            obj["metadata"]["annotations"][marks.CREATED_BY_RUN] = "RUN"
        if obj["kind"] == "Secret" and "tls.crt" in obj.get("data", {}):
            obj["data"] = [sorted(obj["data"]), certificates.dns_names(obj)]
        elif obj.get("type") == "helm.sh/release.v1":
            release = records._unpack(obj["data"]["release"], kinds.SECRET).release
            obj["data"] = {**release, "info": release["info"]["status"], "chart": release["chart"]["metadata"]}
            del obj["metadata"]["labels"]["modifiedAt"]
        for webhook in obj.get("webhooks", []):
            webhook["clientConfig"]["caBundle"] = bool(webhook["clientConfig"].get("caBundle"))
    return state | field_owners(cluster)


def field_owners(cluster):
    """What decides whether Helm 4's next upgrade meets a conflict."""
    return {
        (str(Ref.of(obj)), entry["manager"]): entry["fieldsV1"]
        for kind in (kinds.DEPLOYMENT, kinds.SERVICE, kinds.CLUSTER_ROLE_BINDING, kinds.VALIDATING_WEBHOOKS, kinds.CRD)
        for obj in cluster.client.list(kind)
        if not dig(obj, "metadata", "ownerReferences")  # the model's own
        for entry in obj["metadata"].get("managedFields", [])
        if cluster.helm_major == 4 and entry["manager"] in ("helm", marks.FIELD_MANAGER)
    }


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
def test_the_page_ends_where_apply_does_and_its_way_back_where_rollback_does(sandbox, person, major):
    cluster = Cluster.fresh_from_helm(sandbox, major)
    reader = person(cluster)
    assert "llmaz-migrate rollback" not in reader.page.partition("## Afterwards")[2]
    with cluster.witness() as going:
        reader.follow(reader.forward)
    moved = end_state(cluster)
    assert (going.harm, cluster.leading_namespaces()) == ([], ["llmaz-system"])
    with cluster.witness() as returning:
        reader.follow(reader.back)
    returned = end_state(cluster)
    assert (returning.harm, cluster.leading_namespaces()) == ([], [lws.HOME])

    cluster = Cluster.fresh_from_helm(sandbox, major)
    cluster.migrate("apply", "--yes")
    assert moved == end_state(cluster)
    cluster.migrate("rollback", "--yes")
    assert returned == end_state(cluster)


def with_secrets(objects):
    container = lws_deployment(objects)["spec"]["template"]["spec"]["containers"][0]
    container["env"] = [{"name": "PLAIN", "value": "hunter2-in-env"}]
    container["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    objects.insert(
        objects.index(lws_deployment(objects)),
        kinds.CONFIG_MAP.new("settings", lws.HOME, data={"DSN": "hunter2-in-config"}),
    )


@pytest.mark.slow
def test_a_page_holds_no_secret_keeps_to_its_turn_spares_others_edits_and_can_turn_back_midway(make_cluster, person):
    cluster = make_cluster(with_secrets)
    reader = person(cluster)
    secret = cluster.client.get(kinds.SECRET.ref("lws-webhook-server-cert", lws.HOME))
    for value in secret["data"].values():
        assert value[40:80] not in reader.page
        assert base64.b64decode(value).decode().splitlines()[1] not in reader.page
    assert "hunter2" not in reader.page

    reader.forward_until("save")
    said, ended_well = reader.paste("drain")
    assert not ended_well and "drain is not next" in said
    assert cluster.client.get(OLD)["spec"]["replicas"] == 2
    assert all(path.stat().st_mode & 0o077 == 0 for path in reader.home.glob("llmaz-runbook-*/*"))

    colleague = {"kind": "User", "apiGroup": "rbac.authorization.k8s.io", "name": "colleague"}
    cluster.client.patch(BINDING, {"subjects": [colleague, *cluster.client.get(BINDING)["subjects"]]})
    hooks = [hook | {"timeoutSeconds": 7} for hook in cluster.client.get(WEBHOOKS)["webhooks"]]
    cluster.client.patch(WEBHOOKS, {"webhooks": hooks})
    before, leader = cluster.dump(), cluster.leader()["metadata"]["uid"]
    with cluster.witness() as seen:
        reader.follow(["protect", "stage", "recreate-webhooks"])
        switched = cluster.client.get(WEBHOOKS)["webhooks"]
        reader.follow(reader.back)

    assert {(dig(hook, "clientConfig", "service", "namespace"), hook["timeoutSeconds"]) for hook in switched} == {
        ("llmaz-system", 7)
    }
    assert (seen.harm, cluster.leader()["metadata"]["uid"]) == ([], leader)
    assert without_keep(cluster.dump()) == without_keep(before)


def without_keep(state):
    for obj in state.values():
        obj["metadata"]["annotations"].pop(*marks.KEEP, None)
    return state


def test_a_page_that_is_out_of_date_or_on_another_cluster_changes_nothing(cluster, person, tmp_path):
    reader = person(cluster)
    assert re.findall(r"### (\S+)\n\n- Paste the next block at once", reader.page) == ["drain", "back-drain"]
    reader.follow(["tools"])
    tools = next(reader.home.glob("llmaz-runbook-*/tools.sh"))
    written = tools.read_text()
    tools.write_text(re.sub("cluster_uid=.*", "cluster_uid=another", written))
    assert "another cluster" in reader.paste("save")[0]
    tools.write_text(written)

    binding = cluster.client.get(BINDING)
    late = kinds.CLUSTER_ROLE_BINDING.new("late", roleRef=binding["roleRef"], subjects=binding["subjects"])
    cluster.client.create(late)
    assert "the binding /late is newer than this page" in reader.paste("save")[0]
    cluster.scale(3)
    assert "has changed since this page was printed" in reader.paste("save")[0]
    assert not reader.paste("protect")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "last"),
    [
        ((), "save"),
        ((), "drain"),
        (("--to-namespace=elsewhere", "--delete-namespace"), "clean-up"),
        (("--strategy=recreate",), "drain"),
    ],
)
def test_the_way_back_works_from_any_block(cluster, person, flags, last):
    before, reader = cluster.dump(), person(cluster, *flags)
    with cluster.witness() as seen:
        reader.forward_until(last)
        reader.follow(reader.back)

    assert (seen.two_leaders, seen.lost_workloads) == (type(seen.two_leaders)(), type(seen.lost_workloads)())
    assert seen.harm == [] or "--strategy=recreate" in flags
    assert cluster.leading_namespaces() == [lws.HOME]
    cluster.wait_until(lambda: without_keep(cluster.dump()) == without_keep(before))
