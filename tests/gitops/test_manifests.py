"""`upgrade` with no Helm record."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import plain
from llmaz_migrate.helm.chart import Archive
from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import binaries, lws
from tests.crash.harness import check_sample
from tests.crash.tool import run
from tests.gitops.scenarios import MANIFESTS, SERVER_SIDE, applied, manifests, objects_of, runs
from tests.releases.scenarios import ROLLBACK, folder_of
from tests.upgrade.scenarios import unwrapped


def with_kubectl(cluster):
    return {"PATH": f"{cluster.environment()['PATH']}{os.pathsep}{binaries.binary('kubectl').parent}"}


def test_manifests_are_upgraded_and_rolled_back_unnoticed_and_the_next_apply_changes_nothing(sandbox):
    with closing(applied(sandbox)) as cluster, cluster.witness() as seen:
        said = unwrapped(run(cluster, *MANIFESTS.arguments, PATH="/nowhere"))
        assert "Applies as kubectl, server-side" in said and "Upgrade model-of-lws from v1.0.0 to v2.0.0" in said
        assert "not-pruned: The new version lacks ConfigMap lws-system/of-1.0.0." in said
        runs("2.0.0", cluster)
        assert "Healthy" in run(cluster, "verify")
        run(cluster, *ROLLBACK)
        runs("1.0.0", cluster)
    assert seen.harm == []


@pytest.mark.slow
def test_a_kustomize_folder_over_a_client_side_apply_and_a_failure_that_is_undone(sandbox):
    def folder(image):
        images = [{"name": "example.com/model-of-lws", "newName": image}]
        kustomization = {"resources": ["all.yaml"], "images": images}
        return folder_of({"all.yaml": Path(manifests("2.0.0")).read_text(), "kustomization.yaml": kustomization})

    with closing(applied(sandbox, ("apply", "--filename"))) as cluster, cluster.witness() as seen:
        path = with_kubectl(cluster)
        said = run(cluster, "upgrade", folder("example.com/missing/model-of-lws"), "--yes", expect=1, **path)
        assert "The run was rolled back" in said
        cluster.kubectl("diff", "--filename", manifests("1.0.0"))
        run(cluster, "upgrade", folder("example.com/model-of-lws"), "--yes", **path)
        cluster.kubectl("diff", "--filename", manifests("2.0.0"))
    assert seen.harm == []


@pytest.mark.slow
def test_kills(sandbox):
    check_sample(MANIFESTS, sandbox, seed=14, rounds=2)


@pytest.mark.slow
def test_after_a_move_the_next_server_side_apply_has_no_conflict_and_with_the_printed_patches_no_effect(sandbox):
    with closing(applied(sandbox)) as cluster:
        cluster.client.create(kinds.NAMESPACE.new("ai"))
        done = json.loads(
            cluster.migrate("apply", "--yes", "--to-namespace=ai", "--set=operator-version=0.5.0", "-o", "json").stdout
        )
        (patches,) = (each["text"].partition("\n")[2] for each in done["afterwards"] if "\npatches:" in each["text"])
        moved = yaml.safe_dump_all(objects_of("1.0.0")[1:-1]).replace(lws.HOME, "ai")
        folder = folder_of({"all.yaml": moved, "kustomization.yaml": f"resources: [all.yaml]\n{patches}\n"})
        cluster.kubectl(*SERVER_SIDE, folder / "all.yaml", "--dry-run=server")
        cluster.kubectl("diff", "--server-side", "--kustomize", folder)


GOOD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {b: ü}\n"


@pytest.mark.parametrize(
    "content",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        f"---\n# nothing\n---\n{GOOD}...\n".encode(),
        json.dumps({"kind": "List", "items": [yaml.safe_load(GOOD)]}).encode(),
    ],
    ids=["windows", "powershell", "empty documents", "a list"],
)
def test_manifests_read_the_same_however_they_are_saved(tmp_path, content):
    (file := tmp_path / "all.yaml").write_bytes(content)
    assert Archive.of(plain.as_chart(str(file))).objects == [yaml.safe_load(GOOD)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no object"),
        ("replicas: 2", "no Kubernetes object"),
        ("a: [", "not valid YAML"),
        (GOOD.replace("kind: ", "kind:\u00a0"), "no-break space"),
        (f"{GOOD}---\n{GOOD}", "twice"),
        (f"{GOOD}---\n{GOOD.replace('name: a', 'name: a, namespace: x')}", "twice"),
        (GOOD.replace("name: a", "name: a, namespace: [x]"), "no Kubernetes object"),
        (f"{GOOD}sops: {{}}", "encrypted"),
    ],
)
def test_bad_manifests_get_their_cause(tmp_path, text, cause):
    (file := tmp_path / "all.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(BadInput, match=cause):
        plain.as_chart(str(file))
