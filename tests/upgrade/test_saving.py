"""upgrade --diff, and upgrade --out for apply FILE. lws is switched off in these."""

import base64
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from tests.crash.tool import run
from tests.upgrade.scenarios import (
    CONTROLLER,
    NO_LWS,
    chart,
    edited_chart,
    helm,
    history,
    installed_from,
    llmaz_is,
    proposal,
    values,
    without_lws,
)

LOGIN = """apiVersion: v1
kind: Secret
metadata: {name: login}
data: {word: {{ .Values.global.word | b64enc }}, same: c2FtZQ==}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: login}
data: {url: "https://db/?w={{ .Values.global.word }}", colour: {{ .Values.global.colour }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: defaults}
data: {HF_TOKEN: "{{ .Chart.Version }}defaultsesame"}
"""
SECRETS = ["oldsesame", "newsesame", "unusedsesame", "defaultsesame"]


def leaked(text):
    return [each for secret in SECRETS for each in (secret, base64.b64encode(secret.encode()).decode()) if each in text]


def test_the_diff_shows_images_values_and_manifests_and_no_secret(sandbox):
    old, new = chart("0.1.2", login=LOGIN), chart("0.1.3", login=LOGIN)
    with closing(installed_from(sandbox, 3, old, NO_LWS, "--set=global.word=oldsesame,global.colour=red")) as cluster:
        given = "--set=global.word=newsesame,global.colour=blue,global.other=unusedsesame"

        said, diff = run(cluster, "upgrade", new, "--diff", given), proposal(cluster, new, given)["diff"]

        assert "manager: inftyai/llmaz:v0.1.2 -> inftyai/llmaz:v0.1.3" in said and "global.colour: red -> blue" in said
        assert {each["key"]: (each["before"], each["after"]) for each in diff["values"]} == {
            "global.colour": ("red", "blue"),
            "global.word": ("(hidden)", "(hidden, new)"),
            "global.other": (None, "(hidden)"),
            "leaderWorkerSet.enable": ("false", None),
            "leaderWorkerSet.enabled": (None, "false"),
        }
        (secret,) = (each["lines"] for each in diff["objects"] if each["object"]["kind"] == "Secret")
        assert [line for line in secret if line[0] != " "] == ["-  word: (hidden)", "+  word: (hidden, new)"]
        assert "+  colour: blue" in said and not leaked(said + str(diff))
        assert len(history(cluster)) == 1 and not cluster.client.get(kinds.NAMESPACE.ref("llmaz-migrate"))


def test_a_saved_upgrade_holds_no_secret_and_runs_only_on_the_same_cluster_and_chart(sandbox, tmp_path):
    source, saved = edited_chart(tmp_path, "0.1.3", "Chart.yaml"), tmp_path / "upgrade.json"
    (file := tmp_path / "values.yaml").write_text("global: {word: oldsesame}\n")
    save = ("upgrade", source, f"--out={saved}", f"--values={file}", "--reuse-values", "--set=global.other=newsesame")
    with closing(without_lws(sandbox, 3)) as cluster:
        run(cluster, *save, "--yes")
        assert len(history(cluster)) == 1 and not leaked(saved.read_text())

        (extra := source / "templates/extra.yaml").write_text("# new\n")
        assert "the chart" in run(cluster, "apply", saved, "--yes", expect=3).partition("stale")[2]
        extra.unlink()
        cluster.client.patch(CONTROLLER, {"metadata": {"labels": {"team": "ai"}}})
        assert f"{CONTROLLER} changed (metadata)" in run(cluster, "apply", saved, "--yes", expect=3)
        run(cluster, *save)
        helm(cluster, "upgrade", "llmaz", chart("0.1.2"), NO_LWS)
        assert "has changed since revision 1" in run(cluster, "apply", saved, "--yes", expect=3)

        run(cluster, *save)
        file.unlink()
        run(cluster, "apply", saved, "--yes", "--until=crds")
        run(cluster, "apply", saved, "--yes")

        llmaz_is("0.1.3", cluster)
        assert values(cluster)["global"] == {"word": "oldsesame", "other": "newsesame"}


@pytest.mark.slow
def test_a_saved_upgrade_is_stale_when_its_post_renderer_changes_and_not_for_what_a_chart_makes_up(sandbox, tmp_path):
    random = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: made-up}\ndata: {a: x{{ randAlpha 9 }}, b: red}\n"
    saved, script = tmp_path / "upgrade.json", tmp_path / "render"
    script.touch(0o755)
    with closing(without_lws(sandbox, 3)) as cluster:
        script.write_text("#!/bin/sh\nsed s/red$/blue/\n")
        run(cluster, "upgrade", chart("0.1.3", random=random), f"--out={saved}", f"--post-renderer={script}")
        run(cluster, "apply", saved, "--dry-run")
        script.write_text("#!/bin/sh\nsed s/made-up/other/\n")
        assert "post-renderer" in run(cluster, "apply", saved, "--dry-run", expect=3).partition("stale")[2]
