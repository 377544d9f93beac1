"""A cluster as plain Helm leaves it at llmaz v0.1.4, and what each repair does to it."""

import json
import shutil
from functools import partial
from pathlib import Path

import yaml

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.objects import annotations_of, labels_of, name_of
from llmaz_migrate.sandbox import install, lws
from tests.crash.scenario import Scenario
from tests.support.cluster import Cluster
from tests.upgrade import scenarios as upgrades
from tests.upgrade.scenarios import HOME, helm

LABEL = "app.kubernetes.io/name"
CONFIG = kinds.CONFIG_MAP.ref("llmaz-global-config", HOME)
DEPLOYMENT = kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, HOME)
SERVICE = kinds.SERVICE.ref(lws.SERVICE_NAME, HOME)
TEXT = "scheduler-name:  'default-scheduler'  # ours\n# init-container-image: example.com/loader:1"
WITH_IMAGE = TEXT.replace("# ours\n", "# ours\ninit-container-image: example.com/loader:2\n")
_CONFIG_TEMPLATE = """apiVersion: v1
kind: ConfigMap
metadata:
  name: llmaz-global-config
data:
  config.data: {{ .Values.globalConfig.configData | toYaml | indent 1 }}
"""


def chart(cluster, shared=False):
    """With `shared`, llmaz's pod has the label that lws's Services select."""
    folder = Path(cluster.environment()["HOME"], "chart")
    shutil.copytree(upgrades.chart("0.1.2"), folder, ignore=shutil.ignore_patterns("crds"))
    operator = (folder / "files/lws.yaml").read_text().partition("---\n")[2].replace(lws.HOME, HOME)
    (folder / "files/lws.yaml").write_text(operator)
    product = (folder / "files/llmaz.yaml").read_text().replace("v0.1.2", "v0.1.4")
    (folder / "files/llmaz.yaml").write_text(product if shared else product.replace("plane: controller-", "plane: "))
    (folder / "templates/config.yaml").write_text(_CONFIG_TEMPLATE)
    values = {"leaderWorkerSet": {"enable": True}, "globalConfig": {"configData": TEXT}}
    (folder / "values.yaml").write_text(json.dumps(values))
    return folder


def installed(sandbox, helm_major=3, shared=False):
    sandbox.reset()
    cluster = Cluster(sandbox.kubeconfig, sandbox, helm_major)
    helm(cluster, "install", "llmaz", chart(cluster), "--create-namespace")
    install.await_serving(cluster.client, HOME)
    install.start_workload(cluster.client)
    if shared:  # only now, since it makes requests fail
        cluster.client.delete(kinds.DEPLOYMENT.ref("llmaz-controller-manager", HOME))
        helm(cluster, "upgrade", "llmaz", chart(cluster, shared=True))
        cluster.wait_until(lambda: len(behind_service(cluster)) == 3, "llmaz's pod to be behind lws's Service")
    return cluster


def behind_service(cluster):
    slices = cluster.client.list(kinds.ENDPOINT_SLICE, HOME, labels=f"kubernetes.io/service-name={SERVICE.name}")
    ends = [end for each in slices for end in each.get("endpoints") or []]
    return sorted(end["targetRef"]["name"] for end in ends if end["conditions"]["ready"])


def recorded(cluster, ref):
    """Helm's own word."""
    *earlier, latest = (each["status"] for each in json.loads(helm(cluster, "history", "llmaz", "--output=json")))
    assert latest == "deployed" and set(earlier) <= {"superseded"}
    objects = yaml.load_all(helm(cluster, "get", "manifest", "llmaz"), yaml.CSafeLoader)
    return next(obj for obj in objects if obj and (obj["kind"], name_of(obj)) == (ref.kind.name, ref.name))


def both(cluster, ref):
    return cluster.client.get(ref), recorded(cluster, ref)


def config_is(text, cluster):
    assert [obj["data"] for obj in both(cluster, CONFIG)] == [{"config.data": text}] * 2
    values = json.loads(helm(cluster, "get", "values", "llmaz", "--output=json"))
    assert (values or {}) == ({} if text == TEXT else {"globalConfig": {"configData": text}})


def crd_is_kept(kept, cluster):
    for crd in both(cluster, kinds.CRD.ref(lws.CRD_NAME)):
        assert (marks.KEEP.items() <= annotations_of(crd).items()) == kept


def label_is(value, cluster):
    for deployment in both(cluster, DEPLOYMENT):
        assert labels_of(deployment["spec"]["template"]).get(LABEL) == value
        assert not deployment["spec"].get("paused")
    assert [service["spec"]["selector"].get(LABEL) for service in both(cluster, SERVICE)] == [value] * 2
    assert [labels_of(pod).get(LABEL) for pod in cluster.lws_pods(HOME)] == [value] * 2
    assert len(behind_service(cluster)) == (2 if value else 3)


class Undisturbed:
    """Requests fail by themselves while the Services are wide. So this watches lws's pods and its leader instead."""

    requests = 0

    def __init__(self, cluster):
        self._cluster, self.harm = cluster, []

    def __enter__(self):
        self._before = self._state()
        return self

    def __exit__(self, *_):
        if (after := self._state()) != self._before:
            self.harm.append(f"{self._before} became {after}")

    def _state(self):
        pods = sorted(pod["metadata"]["uid"] for pod in self._cluster.lws_pods(HOME))
        return pods, self._cluster.lease(HOME)["spec"]["holderIdentity"]


CONFIGURE = Scenario(
    installed,
    applied=partial(config_is, WITH_IMAGE),
    original=partial(config_is, TEXT),
    arguments=("apply", "llmaz-config", "--set=init-container-image=example.com/loader:2", "--yes"),
)
PROTECT = Scenario(
    installed,
    applied=partial(crd_is_kept, True),
    original=partial(crd_is_kept, False),
    arguments=("apply", "protect-crds", "--yes"),
)
SEPARATE = Scenario(
    partial(installed, shared=True),
    applied=partial(label_is, "lws"),
    original=partial(label_is, None),
    arguments=("apply", "separate-services", "--yes"),
    watch=Undisturbed,
)
