"""A generated password that a chart moves is kept or refused, and is never shown."""

import json
import re
from contextlib import closing

import pytest

from llmaz_migrate.helm import manifest, pins
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.model import kinds
from llmaz_migrate.release.manifest import Manifest, Offline
from llmaz_migrate.release.passwords import search
from tests.crash.tool import run
from tests.releases.scenarios import HOME, chart, installed, pods, settings
from tests.releases.test_passwords import data, secret
from tests.upgrade.scenarios import found, proposal

LIVE, OTHER, GIVEN, FIXED = "Live0123456789ab", "Else0123456789cd", "Given123456789ef", "Fixed123456789gh"
DRAWN = ({"<1>": "a" * 16, "<2>": "b" * 16}, {"<1>": "c" * 16, "<2>": "d" * 16})
REFUSED = None
TWO = "[cache]\npassword = <1>\n[db]\npassword = <2>\n"


def documents(secrets, drawn):
    text = re.sub(r"<\d>", lambda each: drawn[each[0]], json.dumps(secrets))
    return tuple(manifest.document_of(secret(name, **keys)) for name, keys in json.loads(text).items())


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ({"a": {"user": "app", "password": LIVE}}, {"a": {"user": "app"}, "b": {"db-password": "<1>"}}, "<1>"),
        ({"a": {"password": LIVE}}, {"b": {"url": "postgres://app:<1>@db"}}, "<1>"),
        ({"a": {"password": LIVE, "token": OTHER}}, {"b": {"db-password": "<1>"}}, REFUSED),
        ({"a": {"password": LIVE}}, {"b": {"one": "<1>", "two": "<2>"}}, REFUSED),
        ({"a": {"password": LIVE}}, {"b": {"password": "<1>"}, "c": {"password": "<2>"}}, REFUSED),
        ({"a": {"password": LIVE[:10]}}, {"b": {"db-password": "<1>"}}, REFUSED),
        ({"a": {"url": f"postgres://app:{LIVE}@db"}}, {"b": {"db-password": "<1>"}}, REFUSED),
        ({"a": {"username": LIVE, "token": GIVEN, "secret": FIXED, "mode": "on"}}, {"b": {"key": "<1>"}}, ""),
        ({"a": {"password": LIVE}}, {"b": {"password": "<1>"}, "c": {"key": "<2>"}}, "<1>"),
        ({"a": {"ini": f"password = {LIVE}\n"}}, {"a": {"ini": TWO}}, REFUSED),
        ({"a": {"ini": f"[db]\npassword = {LIVE}\n"}}, {"a": {"ini": TWO}}, "<2>"),
        ({"a": {"ini": f"password = {LIVE}\n"}}, {"a": {"x": "password = <1>\n", "y": "password = <2>\n"}}, REFUSED),
    ],
)
def test_a_live_password_goes_only_where_it_alone_fits(old, new, kept):
    no_cluster = Offline((), HOME)
    renderings = tuple(Rendering(documents(new, each), (), (), {}) for each in DRAWN)
    record = Record({"config": {"token": GIVEN}, "chart": {"values": {"secret": FIXED}}})

    result = search.find(renderings, Manifest(no_cluster, documents(old, {}), HOME), record, False)

    assert bool(result.unkept) == (kept is REFUSED)
    if kept is not REFUSED:
        after = pins.pinned(renderings[0].documents, result.pins, HOME)
        assert [each.obj for each in after] == [each.obj for each in documents(new, DRAWN[0] | {kept: LIVE})]


RANDOM = "{{ randAlphaNum 16 }}"
KEPT_CA = """
{{- $found := lookup "v1" "Secret" .Release.Namespace "ca" }}{{ $ca := genCA "shop" 1 }}
{{- if $found }}{{ $ca = buildCustomCert $found.data.crt $found.data.key }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: ca}
data: {crt: {{ b64enc $ca.Cert }}, key: {{ b64enc $ca.Key }}}
---
apiVersion: v1
kind: Secret
metadata: {name: leaf}
data: {crt: {{ (genSignedCert "web" nil nil 1 $ca).Cert | b64enc }}, ca: {{ b64enc $ca.Cert }}}
"""


def web(reads):
    deployment = pods(kinds.DEPLOYMENT, "web", {"app": "web"}, replicas=0)
    deployment["metadata"]["labels"] = {"app.kubernetes.io/instance": "till"}
    deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": reads}}]
    return deployment


@pytest.mark.slow
def test_with_no_record_a_renamed_secret_and_a_ca_are_kept_and_no_preview_shows_a_password(sandbox):
    def version(number, name, *more):
        config = settings("config", ini="version = " + number + "\ncookie = {{ uuidv4 }}\n")
        return chart(number, secret(name, password=RANDOM), web(name), config, KEPT_CA, *more)

    old, new = version("1.0.0", "db", secret("unread", token=RANDOM)), version("2.0.0", "db-auth")
    how = ("--release=till", f"--namespace={HOME}", "--apply-objects")
    with closing(installed(sandbox, chart("1.0.0", name="other"))) as cluster:
        cluster.kubectl(
            "apply", f"--namespace={HOME}", "--filename=-", input=cluster.helm("template", "till", old).stdout
        )
        password, ca, leaf = (data(cluster, name) for name in ("db", "ca", "leaf"))
        cookie = cluster.client.get(kinds.CONFIG_MAP.ref("config", HOME))["data"]["ini"].split()[-1]
        unsure = version("2.0.0", "db-auth", secret("renamed", key=RANDOM))
        assert f"{HOME}/renamed" in found(proposal(cluster, unsure, *how, expect=3), "password-changes")[0]

        run(cluster, "upgrade", new, *how, "--yes", "--until=protect")
        for said in (run(cluster, "plan", "--diff"), run(cluster, "plan", "-o", "json")):
            assert "cookie = (hidden" in said and cookie not in said
        run(cluster, "apply", "--yes")

        assert (data(cluster, "db-auth"), data(cluster, "ca")) == (password, ca)
        assert data(cluster, "leaf")["ca"] == ca["crt"] and data(cluster, "leaf")["crt"] != leaf["crt"]
