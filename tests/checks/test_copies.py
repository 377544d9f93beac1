"""What a copy takes from its original."""

import pytest

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.pods import images_of
from llmaz_migrate.operators.copies import as_new, pinned_to_digests

ONE, OTHER = "sha256:" + "1" * 64, "sha256:" + "2" * 64
IMAGE = "example.com/lws:v0.5.0"


@pytest.mark.parametrize(
    ("running", "copied"),
    [
        ([f"example.com/lws@{ONE}"] * 2, f"{IMAGE}@{ONE}"),
        ([f"docker-pullable://example.com/lws@{ONE}", ""], f"{IMAGE}@{ONE}"),
        ([f"example.com/lws@{ONE}", f"example.com/lws@{OTHER}"], IMAGE),
        ([ONE, f"docker.io/library/import-2025-01-01@{ONE}"], IMAGE),
    ],
    ids=["pulled", "one has not started", "the pods disagree", "loaded onto the node"],
)
def test_the_copy_runs_the_image_that_runs_now_even_if_its_tag_has_moved(running, copied):
    template = {"spec": {"containers": [{"name": "manager", "image": IMAGE}]}}
    pods = [{"status": {"containerStatuses": [{"name": "manager", "imageID": each}]}} for each in running]

    copy = pinned_to_digests(kinds.DEPLOYMENT.new("lws", "old", spec={"template": template}), pods)

    assert list(images_of(copy)) == [copied]


def test_tracking_marks_owners_and_addresses_stay_behind():
    metadata = {
        "labels": {"team": "ml", "kustomize.toolkit.fluxcd.io/name": "apps", "helm.toolkit.fluxcd.io/name": "apps"},
        "annotations": {"note": "kept", "argocd.argoproj.io/tracking-id": "apps", marks.LAST_APPLIED: "{}"},
        "ownerReferences": [{"kind": "Application", "name": "apps", "uid": "1"}],
        "finalizers": ["example.com/hold"],
    }
    addresses = {"clusterIP": "10.0.0.7", "clusterIPs": ["10.0.0.7"], "ports": [{"port": 443, "nodePort": 30443}]}
    service = kinds.SERVICE.new("webhook", "old", metadata=metadata, spec={"selector": {"team": "ml"}, **addresses})

    copy = as_new(declared(service), "0123abcd")

    kept = {"labels": {"team": "ml"}, "annotations": {"note": "kept", marks.CREATED_BY_RUN: "0123abcd"}}
    spec = {"selector": {"team": "ml"}, "ports": [{"port": 443}]}
    assert copy == kinds.SERVICE.new("webhook", "old", metadata=kept, spec=spec)
