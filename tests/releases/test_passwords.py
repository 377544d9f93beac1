"""A password that a chart generates keeps its live value."""

import base64
import json
from contextlib import closing

import bcrypt
import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.pods import template_of
from tests.crash.tool import run
from tests.releases.scenarios import HOME, NAME, ROLLBACK, chart, installed
from tests.upgrade.scenarios import found, proposal, slow

ROOT_CA_CONFIG_MAP = """
{{- $password := .Values.password | default (randAlphaNum 16) }}{{ $ca := genCA "shop" 1 }}
apiVersion: v1
kind: Secret
metadata: {name: admin}
data:
  password: {{ b64enc $password }}
  ascii: {{ randAscii 20 | b64enc }}
  fixed: {{ b64enc "fixed-VERSION" }}
stringData:
  url: postgres://app:{{ $password }}@db-VERSION/shop
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
stringData:
  bundle: {{ printf "%s\\n%s" $password $ca.Cert | quote }}
  htpasswd: {{ htpasswd "admin" $password | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config}
data:
  app.ini: |
    version = VERSION
    cookie = {{ uuidv4 }}
    password = {{ $password }}
---
apiVersion: v1
kind: Secret
metadata: {name: session}
stringData: {key: {{ randAlphaNum 32 }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum/secret: {{ randAlphaNum 32 | sha256sum | quote }}}
    spec:
      containers:
        - name: web
          image: example.com/idle:1
          args: [--token, {{ randAlpha 12 }}]
          env: [{name: PASSWORD, value: {{ $password | quote }}}]
          envFrom: [{secretRef: {name: session}}]
"""
COPY = "---\n{apiVersion: v1, kind: Secret, metadata: {name: copy}, stringData: {dsn: 'u:{{ $password }}@db'}}\n"
WEB = kinds.DEPLOYMENT.ref("web", HOME)


def secret(name, hook=False, **data):
    metadata = {"name": name} | ({"annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}} if hook else {})
    return kinds.SECRET.new(name, metadata=metadata, stringData=data)


def data(cluster, name):
    packed = cluster.client.get(kinds.SECRET.ref(name, HOME))["data"]
    return {key: base64.b64decode(each).decode() for key, each in packed.items()}


def state(cluster):
    config = cluster.client.get(kinds.CONFIG_MAP.ref("config", HOME))["data"]
    return data(cluster, "admin") | data(cluster, "session") | config | {"pod": template_of(cluster.client.get(WEB))}


def at(version, before):
    return json.loads(json.dumps(before).replace("1.0.0", version))


def versions():
    return (chart(v, ROOT_CA_CONFIG_MAP.replace("VERSION", v) + COPY * (v != "1.0.0")) for v in ("1.0.0", "2.0.0"))


@pytest.mark.parametrize("major", [3, slow(4)])
def test_it_stays_wherever_it_is_rendered_and_changes_when_the_user_says_so(sandbox, major):
    old, new = versions()
    with closing(installed(sandbox, old, major=major)) as cluster:
        before, tls = state(cluster), data(cluster, "tls")
        password = before["password"]

        said = run(cluster, "upgrade", new, "--yes", "--diff", "-vv", "--until=protect", expect=0)
        said += run(cluster, "upgrade", new, "--yes")

        assert state(cluster) == at("2.0.0", before) and data(cluster, "copy") == {"dsn": f"u:{password}@db"}
        renewed = data(cluster, "tls")
        assert renewed["bundle"].startswith(f"{password}\n-----BEGIN") and renewed["bundle"] != tls["bundle"]
        assert renewed["htpasswd"] == tls["htpasswd"]
        assert password in cluster.helm("get", "manifest", NAME, f"--namespace={HOME}").stdout
        assert not any(each in said for each in (password, before["key"], "setting-lost", "replaces the pods"))

        run(cluster, "upgrade", new, "--yes", "--set=password=chosen-by-me")
        assert data(cluster, "admin")["password"] == "chosen-by-me" and data(cluster, "session")["key"] == before["key"]
        assert bcrypt.checkpw(b"chosen-by-me", data(cluster, "tls")["htpasswd"].partition(":")[2].encode())


@pytest.mark.slow
def test_it_stays_where_helm_has_no_record(sandbox):
    old, new = versions()
    with closing(installed(sandbox, chart("1.0.0", name="other"))) as cluster:
        labelled = cluster.helm("template", "till", old).stdout.replace(
            "metadata: {name: web}", "metadata: {name: web, labels: {app.kubernetes.io/instance: till}}"
        )
        cluster.kubectl("apply", f"--namespace={HOME}", "--filename=-", input=labelled)
        before = state(cluster)
        run(cluster, "upgrade", "till", new, f"--namespace={HOME}", "--apply-objects", "--yes")
        assert state(cluster) == at("2.0.0", before)
        run(cluster, *ROLLBACK)
        assert state(cluster) == before


@pytest.mark.slow
def test_one_that_is_edited_or_renamed_stays_and_one_in_a_hook_is_refused(sandbox):
    drawn = "{{ randAlphaNum 16 }}"
    hook = secret("hooked", hook=True, password=drawn)
    old = chart("1.0.0", secret("db", password=drawn, old=drawn, admin="changeme"), hook)
    new = chart("2.0.0", secret("db", password=drawn, admin=drawn, new=drawn), hook)
    with closing(installed(sandbox, old)) as cluster:
        cluster.kubectl("patch", "secret", "db", f"--namespace={HOME}", '--patch={"stringData":{"password":"rotated"}}')
        before = data(cluster, "db")

        refusal, warning = found(proposal(cluster, new, expect=3), "password-changes")
        assert f"Secret {HOME}/hooked" in refusal and f"admin of Secret {HOME}/db" in warning

        run(cluster, "upgrade", new, "--yes", "--no-hooks")
        after = data(cluster, "db")
        assert (after["password"], after["new"]) == ("rotated", before["old"]) and after["admin"] != "changeme"
        run(cluster, *ROLLBACK)
        assert data(cluster, "db").items() >= before.items()
