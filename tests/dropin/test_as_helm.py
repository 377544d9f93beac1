"""`llmaz-helm upgrade` and `rollback` on a cluster, beside the real Helm."""

import json
import re
import threading
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import yaml

from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import binaries
from tests.releases.scenarios import HOME, NAME, chart, crd, custom, installed, settings
from tests.support.launcher import launcher, program
from tests.upgrade.scenarios import slow

SETTINGS = settings("settings", colour="{{ .Values.colour }}")
FIRST, SECOND = (chart(version, SETTINGS, values={"colour": "red"}) for version in ("1.0.0", "2.0.0"))
(SECOND / "templates/NOTES.txt").write_text("Thank you.\n")
UPGRADE = ("upgrade", NAME, SECOND)


@pytest.fixture
def shop(request, sandbox):
    with closing(installed(sandbox, FIRST, major=getattr(request, "param", 3))) as cluster:
        yield cluster


def values(cluster):
    return json.loads(cluster.helm("get", "values", NAME, "-n", HOME, "-o", "json").stdout)


def revisions(cluster):
    return len(json.loads(cluster.helm("history", NAME, "-n", HOME, "-o", "json").stdout))


def timeless(text):
    return re.sub(r"LAST DEPLOYED: \w{3} \w{3} [ \d]\d [\d:]{8} \d{4}\n", "", text)


@pytest.mark.slow
@pytest.mark.parametrize("shop", [3, 4], indirect=True)
def test_standard_output_is_helms(shop):
    def printed(command, namespace, *words):
        said = command(*words, "--namespace", namespace).stdout
        return re.sub(r"(?m)^DESCRIPTION: .*", "DESCRIPTION", timeless(said)).replace(f"NAMESPACE: {namespace}", "")

    for words in (
        ("upgrade", "-i", "twin", SECOND, "--create-namespace"),
        ("upgrade", "twin", SECOND, "--set=colour=blue"),
        ("upgrade", "twin", SECOND, "--set=colour=green", "--dry-run=server"),
        ("upgrade", "twin", SECOND, "--set=colour=green", "--hide-notes"),
        ("rollback", "twin"),
    ):
        assert printed(shop.llmaz_helm, "ours", *words) == printed(shop.helm, "helms", *words)

    for output in ("json", "yaml"):
        words = (*UPGRADE, "-n", HOME, "--set=colour=blue", "-o", output)
        helms, ours = (yaml.safe_load(command(*words).stdout) for command in (shop.helm, shop.llmaz_helm))
        assert ours["version"] == helms["version"] + 1 and ours["info"].keys() == helms["info"].keys()
        assert ours | {"version": 0, "info": {}} == helms | {"version": 0, "info": {}}


@pytest.mark.parametrize("shop", [4, slow(3)], indirect=True)
def test_it_reaches_the_cluster_of_the_kube_flags_and_keeps_the_token_to_itself(shop, sandbox, tmp_path):
    config = json.loads(shop.kubeconfig.read_text())
    token, server = config["users"][0]["user"]["token"], config["clusters"][0]["cluster"]["server"]
    helm = program(tmp_path / "helm", f'#!/bin/sh\necho "$@" >>"$0.log"\nexec {binaries.helm(shop.helm_major)} "$@"\n')
    variables = {"KUBECONFIG": "", "HELM_KUBEAPISERVER": server, "HELM_NAMESPACE": HOME, "LLMAZ_HELM_BINARY": str(helm)}
    flags = ("--kube-token", token, f"--kube-ca-file={sandbox.folder / 'ca.crt'}", "--debug")

    done = shop.llmaz_helm(*flags, *UPGRADE, "--set=colour=blue", "-o", "json", env=variables)

    assert json.loads(done.stdout)["config"] == values(shop) == {"colour": "blue"}
    assert "Done in" in done.stderr and " upgrade " in f" {(tmp_path / 'helm.log').read_text()}".replace("\n", " ")
    assert token not in done.stdout + done.stderr + (tmp_path / "helm.log").read_text()
    refused = shop.llmaz_helm(*flags, *UPGRADE, "--kube-as-user=nobody", env=variables, expect=1)
    assert "nobody" in refused.stderr and revisions(shop) == 2


@pytest.mark.slow
def test_the_context_and_its_namespace_are_those_that_helm_takes(shop, tmp_path):
    config = json.loads(shop.kubeconfig.read_text())
    context = config["contexts"][0]["context"]
    config["contexts"].append({"name": "shop", "context": context | {"namespace": HOME}})
    (file := tmp_path / "config").write_text(json.dumps(config))

    shop.llmaz_helm("--kubeconfig", file, *UPGRADE, expect=1)  # it is not in `default`
    assert "--kube-context" in shop.llmaz_helm(*UPGRADE, env={"HELM_KUBECONTEXT": "shop"}, expect=1).stderr
    assert revisions(shop) == 1
    shop.llmaz_helm("--kubeconfig", file, *UPGRADE, env={"HELM_KUBECONTEXT": "shop"})
    assert revisions(shop) == 2


@pytest.mark.slow
@pytest.mark.parametrize("shop", [3, 4], indirect=True)
def test_values_come_from_lists_standard_input_pipes_and_urls_even_when_it_is_linked_as_helm(shop, tmp_path):
    for name in ("a", "b", "served"):
        (tmp_path / name).write_text(f"{name}: 1\nlast: {name}\n")
    launcher(tmp_path / "bin", "helm")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        script = f'cd {tmp_path}; PATH=$PWD/bin:$PATH; helm upgrade {NAME} {SECOND} -n {HOME} -f a,b -f - "$@"'
        script += " -f <(echo 'piped: 1') --set-file text=<(printf hello)"
        missing = shop.run("bash", "-c", script, "-", "-f", f"{url}/missing?key=hunter2", expect=1)
        for flags in (["--dry-run"], []):
            done = shop.run("bash", "-c", script, "-", "-f", f"{url}/served?key=a", *flags, input="colour: blue")
            assert ("MANIFEST:" in done.stdout and "blue" in done.stdout) == bool(flags)
        server.shutdown()
    assert "404" in missing.stderr and "hunter2" not in missing.stderr
    numbers = dict.fromkeys(("a", "b", "served", "piped"), 1)
    assert values(shop) == numbers | {"colour": "blue", "last": "served", "text": "hello"}


@pytest.mark.slow
def test_a_refusal_exits_1_also_in_a_dry_run_and_3_with_check(shop):
    shop.client.create(settings("found", HOME))
    words = ("upgrade", NAME, chart("2.0.0", SETTINGS, settings("found")), "-n", HOME)
    for flags in ([], ["--dry-run"], ["--dry-run=server"]):
        done = shop.llmaz_helm(*words, *flags, expect=1)
        assert "object-in-the-way" in done.stderr and done.stdout == ""
    assert "object-in-the-way" in shop.llmaz_helm(*words, "--check", "-o", "markdown", expect=3).stdout
    assert revisions(shop) == 1
    shop.llmaz_helm(*words, env={"LLMAZ_HELM_OPTIONS": "--adopt"})
    assert "Helm" in shop.client.get(kinds.CONFIG_MAP.ref("found", HOME))["metadata"]["labels"].values()


@pytest.mark.slow
def test_a_dry_run_passes_where_only_helms_own_would_fail(shop):
    with_new_kind = chart("2.0.0", SETTINGS, custom("Item", "v1").new("first"), crds=[crd("Item", "v1")])
    done = shop.llmaz_helm("upgrade", NAME, with_new_kind, "-n", HOME, "--dry-run=server", "--diff")
    assert "Helm's own dry run failed" in done.stderr and "Nothing was changed" in done.stderr
    assert revisions(shop) == 1
