"""A subchart that is new to the release, whose upgrade hook needs what only an install makes."""

from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from tests.crash.tool import run
from tests.upgrade.scenarios import HOME, ROLLBACK, found, helm, llmaz_is, proposal, slow, with_gateway, without_lws

JOB = kinds.JOB.ref("certgen", HOME)
RIGHTS = [kind.ref("certgen", HOME) for kind in (kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING)]
SETTINGS = [kinds.CONFIG_MAP.ref(name, HOME) for name in ("gateway", "first-run")]
NOT_FOR_AN_UPGRADE = [kinds.JOB.ref("wipe", HOME), kinds.CONFIG_MAP.ref("needed-by-nobody", HOME)]
SEED = kinds.SECRET.ref("certgen-seed", HOME)


@pytest.mark.parametrize("major", [4, slow(3)])
@pytest.mark.slow
def test_only_what_is_missing_is_made_and_only_that_is_taken_back(sandbox, tmp_path, major):
    source = with_gateway(tmp_path, "0.1.3")
    with closing(without_lws(sandbox, major)) as cluster:
        client = cluster.client
        theirs = client.create(kinds.ROLE.new("certgen", HOME, rules=[]))

        said = run(cluster, "upgrade", source, "--yes", "-v")

        assert client.get(JOB)["status"]["succeeded"] == 1
        assert all(map(client.get, RIGHTS + SETTINGS)) and client.get(Ref.of(theirs)) == theirs
        assert not any(map(client.get, [SEED, *NOT_FOR_AN_UPGRADE]))
        assert "hook-skipped" in said and "its install hooks: Job llmaz-system/wipe" in said
        assert "opensesame" not in said
        assert "name: gateway}" in helm(cluster, "get", "manifest", "llmaz")

        left = run(cluster, *ROLLBACK).partition("The rollback left")[2]

        llmaz_is("0.1.2", cluster)
        assert [ref for ref in RIGHTS + SETTINGS if client.get(ref)] == [Ref.of(theirs)]
        assert "routes.gateway.example.com" in left and f"{JOB}\n" in left and "Role" not in left


@pytest.mark.parametrize(
    ("major", "image", "flags", "cause", "job_stays"),
    [
        (3, "crash:1", [], "exited with code 1", True),
        slow(4, "crash:1", [], "exited with code 1", True),
        (3, "missing:1", ["--timeout=4s"], 'ErrImagePull: Failed to pull image "missing:1"', False),
        slow(4, "missing:1", [], "a hook cannot start", False),
    ],
    ids=str,
)
def test_a_failed_hook_gets_its_cause_and_what_is_left_is_listed(
    sandbox, tmp_path, major, image, flags, cause, job_stays
):
    with closing(without_lws(sandbox, major)) as cluster:
        upgrade = ("upgrade", with_gateway(tmp_path, "0.1.3"), "--yes", "--", f"--set=gateway.image={image}", *flags)

        message = run(cluster, *upgrade, expect=1).rpartition("Error: ")[2]

        llmaz_is("0.1.2", cluster)
        failure, _, left = message.partition("It left:")
        assert f"The hook {JOB}" in failure and cause in failure and "as it was" not in message
        assert "1 new CRD" in left and "routes.gateway.example.com" in left
        assert (str(JOB) in left, bool(cluster.client.get(JOB))) == (job_stays, job_stays)
        assert not any(map(cluster.client.get, [SEED, *RIGHTS, *SETTINGS]))


@pytest.mark.slow
def test_a_hook_that_could_never_start_is_refused(sandbox, tmp_path):
    source = with_gateway(tmp_path, "0.1.3")
    with closing(without_lws(sandbox, 3)) as cluster:
        (blocked,) = found(proposal(cluster, source, "--set=gateway.account=nobody", expect=3), "hook-blocked")
        assert f"error: The hook {JOB} needs ServiceAccount llmaz-system/nobody" in blocked
        assert not found(proposal(cluster, source, "--set=gateway.account=nobody", "--no-hooks"), "hook-blocked")

        strict = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
        cluster.client.patch(kinds.NAMESPACE.ref(HOME), strict)
        rejected = found(proposal(cluster, source, expect=3), "rejected")
        assert any("Pod llmaz-system/certgen-*" in each and "violates PodSecurity" in each for each in rejected)
