"""A small chart with a subchart, a CRD and hooks, and what tests of `llmaz-helm` ask of its releases."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.journal import DEFAULT_NAMESPACE, Journal
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.helm import records
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import labels_of, name_of
from tests.crash.relay import relayed, write_of
from tests.kube.relays import forward, reset
from tests.support.cluster import Cluster
from tests.support.forked import Forked
from tests.upgrade.scenarios import crd

HOME = "apps"
CRD = kinds.CRD.ref("gadgets.example.org")
_DEPLOYMENT = """{{ if .Values.pods }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: main, image: "{{ .Values.image }}", readinessProbe: {exec: {command: ["true"]}}}]}
{{ end }}
"""
_SETTINGS = """apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
data:
  version: {{ .Chart.Version }}
  braces: {{ quote "{{ kept }}" }}
  values: {{ toJson .Values | quote }}
  number: {{ quote .Values.number }}
"""
_SECRET = """{{ if .Values.password }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
data: {password: {{ randAlphaNum 16 | b64enc }}}
{{ end }}
"""
_HOOKS = """{{ range $event := list "post-install" "post-upgrade" "post-rollback" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ $event }}
  annotations: {helm.sh/hook: {{ $event }}}
data: {version: {{ $.Chart.Version }}}
{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-pre-install
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}
"""


def chart(parent, version, files=None, *, hooks=True):
    about = {"apiVersion": "v2", "version": version}
    own = {
        "Chart.yaml": json.dumps(about | {"name": "app", "dependencies": [{"name": "sub", "version": version}]}),
        "values.yaml": json.dumps({"image": f"example.com/idle:{version}", "number": 1, "map": {"a": "default"}}),
        "crds/gadgets.yaml": json.dumps(crd("Gadget", "example.org", description=version)),
        "templates/deployment.yaml": _DEPLOYMENT,
        "templates/settings.yaml": _SETTINGS,
        "templates/secret.yaml": _SECRET,
        "templates/hooks.yaml": _HOOKS * hooks,
        "templates/NOTES.txt": "Notes of {{ .Chart.Version }}",
        "charts/sub/Chart.yaml": json.dumps(about | {"name": "sub"}),
        "charts/sub/templates/settings.yaml": _SETTINGS,
        "charts/sub/templates/NOTES.txt": "Notes of the subchart",
    }
    folder = Path(tempfile.mkdtemp(dir=parent), "app")
    for name, text in (own | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


class Apps(Cluster):
    """An empty cluster, whose commands are for the namespace HOME."""

    def __init__(self, sandbox, major):
        sandbox.reset()
        super().__init__(sandbox.kubeconfig, sandbox, major)
        self.live = ClusterLive(Clusters(str(self.kubeconfig), None))

    def ours(self, *words, **options):
        return self.llmaz_helm(*words, f"--namespace={HOME}", **options)

    def theirs(self, *words, **options):
        return self.helm(*words, f"--namespace={HOME}", **options)

    def install(self, source, *flags, name="app"):
        self.theirs("install", name, source, "--create-namespace", *flags)

    def history(self, name="app"):
        self.live = ClusterLive(self.live.clusters)
        return records.find_history(self.live, name, HOME)

    def numbers(self):
        return [each.number for each in self.history()]

    def record(self, number=None, name="app"):
        revision = [each for each in self.history(name) if number in (None, each.number)][-1]
        return records.read(self.live, revision)[1].release

    def labels(self):
        return labels_of(self.client.get(self.history()[-1].ref))

    def runs(self):
        return [run.state for run in Journal(self.client, DEFAULT_NAMESPACE).runs()]

    def data(self, name, kind=kinds.CONFIG_MAP):
        return (self.client.get(kind.ref(name, HOME)) or {}).get("data")

    def pods(self):
        return sorted(name_of(each) for each in self.client.list(kinds.POD, HOME))

    def require_at(self, version, name="app"):
        *older, latest = self.history(name)
        assert latest.status == "deployed" and {each.status for each in older} <= {"superseded", "failed"}
        assert not latest.begun_by
        assert self.record(name=name)["chart"]["metadata"]["version"] == version
        assert [self.data(f"{name}-{each}")["version"] for each in ("app", "sub")] == [version, version]

    @contextmanager
    def started(self, *words, **env):
        log = Path(tempfile.mkdtemp(dir=self._homes.name), "output")
        with Forked([*words, f"--namespace={HOME}"], self.environment(**env), log, log, "llmaz-helm") as process:
            process.log = log
            yield process

    def killed(self, words, write, nth=1):
        """Kills the command just after the API server has taken that write, whether Helm sent it or the tool."""
        seen = []

        def treat(exchange):
            if len(seen) < nth and write not in write_of(exchange):
                return forward(exchange)
            if len(seen) < nth - 1:
                seen.append(exchange)
                return forward(exchange)
            if len(seen) < nth:
                seen.append(exchange)
                exchange.ask_upstream().read()
                process.kill()
            return reset(exchange)

        with relayed(self.kubeconfig, treat) as kubeconfig, self.started(*words, KUBECONFIG=str(kubeconfig)) as process:
            assert process.exit_code(within=120) == -9, process.log.read_text()
