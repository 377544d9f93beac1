import pytest

from llmaz_migrate.api.permissions import needed
from llmaz_migrate.engine.permissions import Grant
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import ChecksFailed
from llmaz_migrate.model.live import Permission
from llmaz_migrate.model.objects import Ref
from tests.checks.helpers import NEW, OLD, User, findings, migrator, move

STATE = "llmaz-migrate"


def needs(cluster):
    cluster.client.create(kinds.NAMESPACE.new(STATE))
    return needed(migrator(cluster).plan(), STATE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("helm_cluster", "cpu"),
    [(3, "64"), pytest.param(4, "64", marks=pytest.mark.slow), pytest.param(3, "2500m", marks=pytest.mark.slow)],
    indirect=["helm_cluster"],
    ids=["helm-3", "helm-4", "trade"],
)
def test_the_listed_permissions_are_enough_for_a_move_and_its_rollback(helm_cluster, cpu, tmp_path):
    helm_cluster.sandbox.set_cpu(cpu)
    user, permissions = User(helm_cluster, "least", tmp_path), needs(helm_cluster)
    assert [each for each in permissions if each.resource == "secrets" and not each.namespace] == []
    user.grant(permissions)

    assert move(user, until="stage").result == "paused"
    assert move(user).result == "applied"
    assert helm_cluster.leading_namespaces() == [NEW]
    assert migrator(user).plan_rollback().findings == ()
    assert migrator(user).rollback().result == "rolled back"
    assert helm_cluster.leading_namespaces() == [OLD]


@pytest.mark.slow
def test_what_is_lacking_is_listed_at_once_and_never_taken_for_absent(cluster, tmp_path):
    user, permissions = User(cluster, "growing", tmp_path), needs(cluster)
    secrets = {each for each in permissions if each.resource == "secrets"}
    for_rollback_only = Permission("delete", "apps", "deployments", NEW)
    probing = Permission("create", "", "pods/proxy", OLD)
    policies = Permission("list", "networking.k8s.io", "networkpolicies", NEW)
    granting = {each for each in permissions if each.verb in ("bind", "escalate")}
    withheld = {for_rollback_only, probing, policies}
    assert withheld < permissions

    nothing = cluster.migrate("apply", "--yes", "--kubeconfig", user.kubeconfig, expect=3).stderr
    assert "list deployments.apps" in nothing and f"secrets in {STATE}" in nothing
    assert "not installed" not in nothing

    user.grant(permissions - secrets - withheld - granting)
    with pytest.raises(ChecksFailed) as unreadable:
        migrator(user, skip_checks=["missing-permission", "forbidden-read"]).plan()
    assert f"get, list secrets in {OLD}" in unreadable.value.cause
    assert f"delete deployments.apps in {NEW}" in unreadable.value.cause

    user.grant(secrets)
    before, found = cluster.dump(), findings(user)
    assert found.keys() == {"missing-permission", "forbidden-read"}
    assert "networkpolicies" in found["forbidden-read"]
    for words in (
        for_rollback_only,
        probing,
        "bind clusterroles.rbac.authorization.k8s.io lws-manager-role",
        "escalate",
    ):
        assert str(words) in found["missing-permission"]
    with pytest.raises(ChecksFailed):
        move(user)
    assert cluster.dump() == before

    # Whoever holds the operator's own rights needs neither bind nor escalate.
    roles = [each for kind in (kinds.ROLE, kinds.CLUSTER_ROLE) for each in cluster.client.list(kind)]
    ours = (role for role in roles if Ref.of(role).name.startswith("lws-"))
    rights = {right for role in ours for right in Grant("bind", Ref.of(role), "").rights(role)}
    user.grant(withheld | rights | {Permission("get", kinds.ROLE.group, "clusterroles")})
    assert findings(user) == {}
    assert move(user, until="stage").result == "paused"


def test_verify_warns_a_user_who_may_not_read_the_journal(cluster, tmp_path):
    user = User(cluster, "viewer", tmp_path)
    served = {(each.kind.group, each.plural) for each in cluster.client.resources()[0]} - {("", "secrets")}
    viewing = {Permission(verb, *resource) for resource in served for verb in ("get", "list")}
    user.grant(viewing | {Permission("get", "", "secrets", OLD)})

    findings = migrator(user).verify().findings

    assert [each.severity for each in findings if each.code == "unchecked" and STATE in each.cause] == ["warning"]
