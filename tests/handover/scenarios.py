"""An llmaz release that also holds the model operator of Widgets, which no plan describes."""

import json
import re
import time
from functools import partial

import yaml

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import annotations_of, name_of
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS, client_configs
from tests.crash.scenario import Scenario
from tests.support.widgets import HOME, LEASE, NAME, SERVICE, WIDGET
from tests.support.widgets.cluster import WidgetCluster
from tests.support.widgets.manifest import LABELS, api_service, manifest
from tests.upgrade.scenarios import NO_LWS, chart, helm, llmaz_is

OPERATOR = kinds.DEPLOYMENT.ref(NAME, HOME)
DECLARED = ["/convert", "/default/"]  # one of them ends in a slash already


def with_widgets(version, edit=lambda objects: None):
    objects = manifest("static")
    objects.append(api_service())
    objects.one(kinds.MUTATING_WEBHOOKS)["webhooks"][0]["clientConfig"]["service"]["path"] = DECLARED[1]
    template_of(objects.one(kinds.DEPLOYMENT))["metadata"]["annotations"] = {"version": version}
    objects.one(kinds.SECRET).update(_SECRET)
    edit(objects)
    return chart(version, widgets=yaml.safe_dump_all(json.loads(json.dumps([kinds.NAMESPACE.new(HOME), *objects]))))


_SECRET = manifest("static").one(kinds.SECRET)  # the same certificate in every version


def set_up(sandbox, major=3, edit=lambda objects: None):
    sandbox.reset()
    cluster = WidgetCluster(sandbox.kubeconfig, sandbox, major)
    cluster.installed_at, cluster.admits, cluster.converts, cluster.aggregates = time.monotonic(), True, True, True
    helm(cluster, "install", "llmaz", with_widgets("0.1.2", edit), "--create-namespace", "--wait", NO_LWS)
    cluster.wait_until(lambda: cluster.client.serves(WIDGET) and not cluster.failure_of_request(first=True), "a Widget")
    cluster.wait_until(lambda: cluster.acting_namespaces() == {HOME}, "a leader")
    return cluster


def paths_in(objects):
    callers = (obj for obj in objects if obj and obj["kind"] in {kind.name for kind in WEBHOOK_CONFIG_KINDS})
    services = (config["service"] for obj in callers for config in client_configs(obj) if config.get("service"))
    return sorted(service["path"] for service in services if service["name"] == SERVICE and "path" in service)


def toggled(configs, caller):
    return configs._spelled(caller, dict, "new", True, "")


def live_paths(cluster):
    return paths_in(obj for kind in WEBHOOK_CONFIG_KINDS for obj in cluster.client.list(kind))


def runs(version, cluster):
    llmaz_is(version, cluster)
    client, recorded = cluster.client, helm(cluster, "get", "manifest", "llmaz")
    assert annotations_of(template_of(client.get(OPERATOR))) == {"version": version}
    holder = client.get(kinds.LEASE.ref(LEASE, HOME))["spec"]["holderIdentity"].partition("_")[0]
    assert annotations_of(client.get(kinds.POD.ref(holder, HOME)))["version"] == version
    assert client.get(kinds.SERVICE.ref(SERVICE, HOME))["spec"]["selector"] == LABELS
    assert live_paths(cluster) == paths_in(yaml.safe_load_all(recorded)) == DECLARED
    assert_nothing_left(cluster, recorded)


def assert_nothing_left(cluster, recorded):
    """Of a hand-over, in the live objects and in the release's manifest."""
    ours = "held|redialled|switched|retained|dropped-by|serving|stand-in"
    assert not re.findall(rf"llmaz-migrate\.io/(?:{ours})|pod-template-hash|minReadySeconds", recorded)
    for name, obj in cluster.dump().items():
        assert not re.findall(rf"llmaz-migrate\.io/(?:{ours})|315360000", json.dumps(obj)), name
    assert not list(cluster.client.list(kinds.ADMISSION_POLICY))
    assert not [each for each in cluster.client.list(kinds.ENDPOINT_SLICE) if "llmaz-migrate" in name_of(each)]


ANOTHER_CONTROLLER = Scenario(
    set_up,
    applied=partial(runs, "0.1.3"),
    original=partial(runs, "0.1.2"),
    arguments=("upgrade", str(with_widgets("0.1.3")), "--yes"),
    watch=WidgetCluster.witness,
)
