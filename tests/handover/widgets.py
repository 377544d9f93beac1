"""A release of the model operator of Widgets alone, in versions that differ in one thing."""

import json
import time
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise

import yaml

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, annotations_of, is_terminating
from llmaz_migrate.model.patches import is_subset, merged
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.operators.references import client_configs
from llmaz_migrate.sandbox.lws.election import recorded_terms
from tests.crash.scenario import Scenario
from tests.crash.tool import run
from tests.handover.scenarios import assert_nothing_left
from tests.releases import scenarios as shop
from tests.support.widgets import HOME, WIDGET
from tests.support.widgets.cluster import WidgetCluster
from tests.support.widgets.manifest import manifest

_SECRET = manifest("static").one(kinds.SECRET)  # the same certificate in every version
POLICY_WAIT = "--set=api-server-wait=1.5"  # an API server loads its policies once a second


def chart(version, *edits, crds_folder=False):
    objects = manifest("static")
    objects.one(kinds.SECRET).update(_SECRET)
    template_of(objects.one(kinds.DEPLOYMENT))["metadata"]["annotations"] = {"version": version}
    objects = type(objects)(json.loads(json.dumps(objects)))
    for edit in edits:
        edit(objects)
    crds = [objects.one(kinds.CRD)] * crds_folder
    templates = (yaml.safe_dump(each) for each in (kinds.NAMESPACE.new(HOME), *objects) if each not in crds)
    return str(shop.chart(version, *templates, crds=crds))


def flags(*words):
    return lambda objects: objects.container["args"].extend(words)


def spec(**fields):
    return lambda objects: objects.one(kinds.DEPLOYMENT)["spec"].update(fields)


def set_up(sandbox, first, major=3):
    sandbox.reset()
    cluster = WidgetCluster(sandbox.kubeconfig, sandbox, major)
    cluster.installed_at, cluster.admits, cluster.converts, cluster.aggregates = time.monotonic(), True, False, False
    cluster.helm(
        "install", shop.NAME, first, f"--namespace={shop.HOME}", "--create-namespace", "--wait", "--timeout=1m"
    )
    cluster.wait_until(lambda: cluster.client.serves(WIDGET), "the CRD")
    cluster.reads_old = len(cluster.client.get(kinds.CRD.ref(f"widgets.{WIDGET.group}"))["spec"]["versions"]) > 1
    cluster.wait_until(lambda: not cluster.failure_of_request(first=True), "a Widget")
    cluster.wait_until(lambda: cluster.acting_namespaces() == {HOME}, "a leader")
    return cluster


def installed(sandbox, first, major=3):
    return closing(set_up(sandbox, first, major))


def terms(cluster):
    """Of each leader since the install, oldest first."""
    every = (each for each in recorded_terms(cluster.sandbox.folder) if each.began > cluster.installed_at)
    return sorted(every, key=lambda each: each.began)


@contextmanager
def unnoticed(cluster, elections=1):
    before = len(terms(cluster))
    with cluster.witness() as seen:
        yield
    assert seen.harm == [], seen.harm
    assert len(terms(cluster)) - before == elections
    assert all(old.ended <= new.began for old, new in pairwise(terms(cluster)))


def is_at(version, cluster, has_both_cas=False):
    """The live objects are those of the release's manifest, and only that version's pods run."""
    client, recorded = cluster.client, cluster.helm("get", "manifest", shop.NAME, f"--namespace={shop.HOME}").stdout
    assert shop.chart_version(cluster) == version
    assert_nothing_left(cluster, recorded)
    declared = {Ref.of(each): each for each in yaml.safe_load_all(recorded) if each}
    for ref, obj in declared.items():
        for config in client_configs(obj) if has_both_cas else ():
            del config["caBundle"]
        assert is_subset(merged({}, obj), client.get(ref)), (obj, client.get(ref))
    for kind in (kinds.DEPLOYMENT, kinds.SERVICE, kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING):
        assert {Ref.of(each) for each in client.list(kind, HOME)} - {kind.ref("default", HOME)} <= declared.keys()
    (deployment,) = client.list(kinds.DEPLOYMENT, HOME)
    pods = [annotations_of(each).get("version") for each in client.list(kinds.POD, HOME) if not is_terminating(each)]
    assert pods == [annotations_of(template_of(deployment)).get("version")] * deployment["spec"]["replicas"]


def there_and_back(sandbox, first, second, *options, major=3):
    """Returns what the upgrade said."""
    with installed(sandbox, first, major) as cluster:
        with unnoticed(cluster):
            said = run(cluster, "upgrade", second, "--yes", "-v", *options)
        is_at("2.0.0", cluster)
        with unnoticed(cluster):
            run(cluster, *shop.ROLLBACK, "-v", *(each for each in options if each == POLICY_WAIT))
        is_at("1.0.0", cluster)
        return " ".join(said.split())


def scenario(first, second, major=3):
    return Scenario(
        partial(set_up, first=first, major=major),
        applied=partial(is_at, "2.0.0"),
        original=partial(is_at, "1.0.0"),
        arguments=("upgrade", second, "--yes"),
        watch=WidgetCluster.witness,
    )


def on_path(path):
    def edit(objects):
        objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0]["clientConfig"]["service"]["path"] = path
        objects.container["args"].append(f"--path={path}")

    return edit


FIRST = chart("1.0.0")
PLAIN = scenario(FIRST, chart("2.0.0"))
RENAMED_PATH = scenario(FIRST, chart("2.0.0", on_path("/later")))
