"""A retry deletes nothing that the first attempt has created."""

import pytest

from llmaz_migrate.model import kinds
from tests.as_helm.app import chart


@pytest.mark.slow
def test_a_retry_that_fails_under_atomic_does_not_uninstall(apps, tmp_path):
    values = "--set=pods=true,password=true,image=example.com/missing:1"
    command = "upgrade", "-i", "app", chart(tmp_path, "1.0.0"), "--create-namespace", "--atomic", values
    apps.killed(command, "deployments")
    password = apps.data("app", kinds.SECRET)

    assert "helm install failed" in apps.ours(*command, "--timeout=2s", expect=1).stderr

    assert password and apps.data("app", kinds.SECRET) == password
    assert [each.status for each in apps.history()] == ["failed", "failed"]
