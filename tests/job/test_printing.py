import json

import yaml

from llmaz_migrate.job.manifest import account_with_rbac
from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import APPLICATION
from llmaz_migrate.model.live import Permission
from llmaz_migrate.model.objects import Ref, name_of
from llmaz_migrate.sandbox import install, lws
from tests.crash.tool import run
from tests.support.widgets.manifest import definition


def granted(objects):
    return {
        Permission(verb, group, resource, Ref.of(obj).namespace, name)
        for obj in objects
        for rule in obj.get("rules", [])
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    }


def test_roles_grant_what_was_asked_and_no_more():
    asked = {
        Permission("get", "", "namespaces", name="one"),
        Permission("get", "", "namespaces", name="two"),
        Permission("patch", "", "namespaces", name="two"),
        Permission("list", "", "pods"),
        Permission("create", "rbac", "roles", "a"),
        Permission("bind", "rbac", "roles", "a", "it's\n$(odd)"),
    }
    implied = {Permission("list", "", "pods", "a"), Permission("create", "rbac", "roles", "a", "named")}

    assert granted(account_with_rbac(kinds.SERVICE_ACCOUNT.ref("job", "state"), asked | implied)) == asked


def test_the_account_is_confined_and_what_a_job_cannot_do_is_refused(helm_cluster, tmp_path):
    cluster, before = helm_cluster, helm_cluster.dump()

    objects = list(yaml.safe_load_all(cluster.migrate("job", "--rbac-only").stdout))

    assert objects == json.loads(run(cluster, "job", "--rbac-only", "--output=json"))["objects"]
    assert {obj["kind"] for obj in objects} == {
        *("Namespace", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
    }
    assert [name_of(obj) for obj in objects if obj["kind"] == "Namespace"] == ["llmaz-migrate"]
    rights, both = granted(objects), {lws.HOME, "llmaz-system"}
    assert not [right for right in rights if "*" in str(right)]
    assert {right.namespace for right in rights if right.resource == "secrets"} == {*both, "llmaz-migrate"}
    assert {right.namespace for right in rights if right.verb == "escalate"} == both
    assert {bool(right.name) for right in rights if right.verb == "bind"} == {True}
    cluster_wide = {right for right in rights if not (right.namespace or right.name or right.verb in ("get", "list"))}
    assert set(map(str, cluster_wide)) == {"create mutatingwebhookconfigurations.admissionregistration.k8s.io"}
    assert cluster.dump() == before

    run(cluster, "plan", "--out", tmp_path / "saved.json")
    for arguments, code, said in (
        (["--delete-namespace"], 2, "its own Role is in there"),
        ([tmp_path / "saved.json"], 2, "Name the plan itself"),
        (["--image=a b"], 2, "is not an image reference"),
        (["move-lws", "--rollback"], 2, "Leave the plan out"),
        (["protect-crds", "--release=llmaz"], 3, "list secrets in the whole cluster"),
    ):
        assert said in run(cluster, "job", *arguments, expect=code)

    install.install(cluster.client, [definition(APPLICATION)])
    resources = [{"kind": "Deployment", "name": lws.DEPLOYMENT_NAME, "namespace": lws.HOME}]
    healing = {"syncPolicy": {"automated": {"selfHeal": True}}}
    application = APPLICATION.new("llmaz", "default", spec=healing, status={"resources": resources})
    cluster.wait_until(lambda: cluster.client.serves(APPLICATION))
    cluster.client.create(application)
    assert "llmaz has self-heal on" in run(cluster, "job", "--argocd", expect=3)
    cluster.client.patch(Ref.of(application), {"spec": {"syncPolicy": {"automated": {"selfHeal": False}}}})
    assert "--skip-check=gitops-active" in run(cluster, "job", "--argocd")
