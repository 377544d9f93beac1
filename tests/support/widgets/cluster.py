"""A sandbox with the model operator in it, and what its users see."""

import json
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from llmaz_migrate.kube.errors import ApiError
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.model.pods import is_ready
from llmaz_migrate.sandbox import install
from llmaz_migrate.sandbox.lws.election import overlapping_terms, recorded_terms
from tests.crash.tool import run
from tests.support.cluster import Cluster
from tests.support.widgets import HOME, LEASE, NAME, OLD_WIDGET, REPORTS, TARGET, WIDGET
from tests.support.widgets.manifest import definition, deployment

MOVE = ("move-operator", f"--from-namespace={HOME}", f"--to-namespace={TARGET}", f"--set=deployment={NAME}")
_ADDONS = (kinds.CERTIFICATE, kinds.ISSUER, kinds.SERVICE_MONITOR, kinds.POD_MONITOR)


class WidgetCluster(Cluster):
    reads_old = True  # whether requests read a Widget in its other version

    @classmethod
    def holding(cls, sandbox, objects, *, helm=False):
        sandbox.reset()
        cluster = cls(sandbox.kubeconfig, sandbox)
        client, began = cluster.client, time.monotonic()
        cluster.installed_at = began
        cluster.admits = any(obj["kind"] == kinds.MUTATING_WEBHOOKS.name for obj in objects)
        cluster.aggregates = any(obj["kind"] == kinds.API_SERVICE.name for obj in objects)
        cluster.converts = any(dig(obj, "spec", "conversion") for obj in objects)
        needed = [kind for kind in _ADDONS if any(obj["kind"] == kind.name for obj in objects)]
        install.install(client, [kinds.NAMESPACE.new(HOME), *map(definition, needed)])
        cluster.wait_until(lambda: all(map(client.serves, needed)), "the add-ons")
        if kinds.CERTIFICATE in needed:
            client.create(deployment("cert-manager", "default", "cert-manager:1"))
        if helm:
            cluster.helm_install(objects)
        else:
            install.install(client, objects)
        replicas = client.get(kinds.DEPLOYMENT.ref(NAME, HOME))["spec"]["replicas"]
        cluster.wait_until(lambda: sum(map(is_ready, cluster.pods(HOME))) == replicas, "its pods")
        cluster.wait_until(lambda: any(term.began > began for term in recorded_terms(sandbox.folder)), "a leader")
        cluster.wait_until(lambda: client.serves(WIDGET) and not cluster.failure_of_request(first=True), "a Widget")
        return cluster

    def helm_install(self, objects):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "Chart.yaml").write_text("{apiVersion: v2, name: widgets, version: 1.0.0}")
            Path(folder, "templates").mkdir()
            Path(folder, "templates/all.yaml").write_text(yaml.safe_dump_all(json.loads(json.dumps(objects))))
            self.helm("install", "widgets", folder, f"--namespace={HOME}")

    def tool(self, *arguments, expect=0):
        return run(self, *arguments, expect=expect)

    def moved(self, *options):
        with self.witness() as seen:
            output = self.tool("apply", *MOVE, *options, "--yes", "-v")
        assert seen.harm == []
        self.assert_only_in(TARGET)
        return output

    def rolled_back(self):
        with self.witness() as seen:
            self.tool("rollback", "--yes")
        assert seen.harm == []
        self.assert_only_in(HOME)

    def recorded(self, kind):
        """By Helm."""
        documents = yaml.safe_load_all(self.helm("get", "manifest", "widgets", f"--namespace={HOME}").stdout)
        return next(obj for obj in documents if obj and obj["kind"] == kind.name)

    def findings(self, *arguments, expect=3):
        """By code, for a move that is only planned."""
        shown = json.loads(self.migrate("plan", *MOVE, *arguments, "--output=json", expect=expect).stdout)
        by_code = {}
        for finding in shown["findings"]:
            by_code[finding["code"]] = by_code.get(finding["code"], "") + f"{finding['cause']} {finding['remedy']}\n"
        return by_code

    def pods(self, namespace):
        return [pod for pod in self.client.list(kinds.POD, namespace) if name_of(pod).startswith(NAME)]

    def failure_of_request(self, first=False):
        """One write that must be defaulted, and one read that must be converted."""
        try:
            if first and not self.client.get(WIDGET.ref("kept", "default")):
                self.client.create(WIDGET.new("kept", "default", spec={}), retry=False)
            tried = self.client.create(WIDGET.new("tried", "default", spec={}), dry_run=True, retry=False)
            path = self.client.path(OLD_WIDGET if self.reads_old else WIDGET, "default", "kept")
            read = self.client.request("GET", path, retry=False)
            if self.aggregates:
                self.client.request("GET", f"/apis/{REPORTS}", retry=False)
        except ApiError as refusal:
            return refusal.message
        if self.admits and not tried["spec"].get("defaulted"):
            return "admitted without the webhook"
        return "read without conversion" if self.converts and not read["spec"].get("convertedTo") else ""

    def witness(self):
        return Watch(self)

    def acting_namespaces(self):
        running = {name_of(pod) for pod in self.client.list(kinds.POD)}
        acting = (term for term in recorded_terms(self.sandbox.folder) if term.ended > time.monotonic())
        return {term.namespace for term in acting if term.holder.partition("_")[0] in running}

    def assert_only_in(self, namespace):
        client = self.client
        self.wait_until(lambda: self.acting_namespaces() == {namespace}, f"a leader in {namespace}")
        assert self.failure_of_request() == ""
        for kind in (kinds.DEPLOYMENT, kinds.SERVICE, kinds.SERVICE_ACCOUNT, kinds.SECRET, kinds.AUTOSCALER, *_ADDONS):
            found = client.list(kind) if client.serves(kind) else ()
            ours = [ref for ref in map(Ref.of, found) if ref.name.startswith(("widget-", "serving", "self-signed"))]
            assert {ref.namespace for ref in ours} <= {namespace}, ours
        leases = list(client.list(kinds.LEASE, fields=f"metadata.name={LEASE}"))
        assert len(leases) <= 1 and all(lease["spec"]["holderIdentity"].startswith(NAME) for lease in leases), leases
        assert [each["namespace"] for each in client.get(kinds.CLUSTER_ROLE_BINDING.ref(NAME))["subjects"]] == [
            namespace
        ]
        assert not list(client.list(kinds.MUTATING_WEBHOOKS, labels=marks.PROBE))


class Watch:
    """`harm` is whole once the block has ended."""

    def __init__(self, cluster):
        self._cluster, self._done, self._outcomes = cluster, threading.Event(), []

    def __enter__(self):
        self._began, self._pool = time.monotonic(), ThreadPoolExecutor(5)
        self._load = self._pool.submit(self._send)
        return self

    def __exit__(self, *_):
        self._done.set()
        with self._pool:
            self._load.result()
            # Side by side, so that the API server dials anew.
            self._outcomes += self._pool.map(lambda _: self._cluster.failure_of_request(), range(8))
        recent = [term for term in recorded_terms(self._cluster.sandbox.folder) if self._is_recent(term)]
        self.two_leaders = [f"{old.holder} and {new.holder} acted at once" for old, new in overlapping_terms(recent)]
        self.requests = len(self._outcomes)
        self.failures = Counter(filter(None, self._outcomes))
        self.harm = [*self.failures, *self.two_leaders]

    def _is_recent(self, term):
        return term.ended > self._began and term.began > self._cluster.installed_at

    def _send(self):
        while not self._done.wait(0.1):
            self._outcomes.append(self._cluster.failure_of_request())
