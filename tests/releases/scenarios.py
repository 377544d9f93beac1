"""Charts that no built-in plan knows, made of objects, and clusters that run them."""

import json
import tempfile
from functools import partial
from pathlib import Path

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, annotations_of, dig, labels_of
from tests.crash.scenario import Scenario
from tests.support.cluster import Cluster
from tests.support.object_witness import ObjectWitness

NAME = HOME = "shop"
GROUP = "shop.example.com"
ROLLBACK = ("rollback", "--yes")
_FOLDERS = tempfile.TemporaryDirectory(prefix="llmaz-charts-")
SIZED = {"size": {"type": "integer"}, "colour": {"type": "string"}}


def folder_of(files):
    folder = Path(tempfile.mkdtemp(dir=_FOLDERS.name))
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def chart(version, *templates, crds=(), values=None, name=NAME):
    files = {"Chart.yaml": {"apiVersion": "v2", "name": name, "version": version}, "values.yaml": values or {}}
    # With indentation, since "}}" would end an action of the template.
    files |= {
        f"templates/{at}.yaml": each if isinstance(each, str) else json.dumps(each, indent=1)
        for at, each in enumerate(templates)
    }
    return folder_of(files | {f"crds/{at}.yaml": each for at, each in enumerate(crds)})


def plans(version="2.0.0", **fields):
    head = {"format": 1, "kind": "release", "name": f"shop-v{version}", "version": "1.0.0", "description": "Ours"}
    return f"--plans={folder_of({'plan.yaml': head | {'release': {'product': NAME, 'version': version}} | fields})}"


def patch(version="v1", kind="Order", **rule):
    return {"patch": {"api_version": f"{GROUP}/{version}", "kind": kind, **rule}, "why": "the plan says so"}


def crd(kind, *versions, fields=SIZED, **rules):
    """The first version is the stored one."""
    spec = {"type": "object", "properties": fields, **rules}
    root = {"type": "object", "properties": {"spec": spec, "status": {"type": "object", "properties": SIZED}}}
    listed = [
        {"name": name, "served": True, "storage": name == versions[0], "schema": {"openAPIV3Schema": root}}
        | ({"subresources": {"status": {}}} if kind == "Order" else {})
        for name in versions
    ]
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return kinds.CRD.new(
        crd_ref(kind).name, spec={"group": GROUP, "scope": "Namespaced", "names": names, "versions": listed}
    )


def crd_ref(kind):
    return kinds.CRD.ref(f"{kind.lower()}s.{GROUP}")


def custom(kind, version):
    return Kind(f"{GROUP}/{version}", kind)


def pods(kind, name, labels, **spec):
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "main", "image": "example.com/idle:1"}]},
    }
    return kind.new(name, spec={"selector": {"matchLabels": labels}, "template": template, **spec})


def binding(role):
    named = {"apiGroup": kinds.ROLE.group, "kind": "ClusterRole", "name": role}
    return kinds.ROLE_BINDING.new("rights", roleRef=named, subjects=[{"kind": "ServiceAccount", "name": "default"}])


def settings(name, namespace="", **data):
    return kinds.CONFIG_MAP.new(name, namespace, data=data)


def installed(sandbox, source, *flags, major=3, objects=()):
    sandbox.reset()
    cluster = Cluster(sandbox.kubeconfig, sandbox, major)
    cluster.helm("install", NAME, source, f"--namespace={HOME}", "--create-namespace", *flags)
    apply(cluster, *objects)
    return cluster


def apply(cluster, *objects):
    """On the server, so that each has an entry in managedFields."""
    if objects:
        words = ("apply", "--server-side", "--field-manager=user", "--filename=-")
        text = "\n".join(map(json.dumps, objects))
        cluster.wait_until(lambda: not cluster.kubectl(*words, input=text, expect=None).returncode, "their kinds")


def uids(cluster, kind, namespace=""):
    return sorted(each["metadata"]["uid"] for each in cluster.client.list(kind, namespace))


def stored(cluster, kind):
    found = cluster.client.get(crd_ref(kind))
    return sorted(each["name"] for each in found["spec"]["versions"]), found["status"]["storedVersions"]


def chart_version(cluster, name=NAME, namespace=HOME):
    (release,) = json.loads(
        cluster.helm("list", f"--namespace={namespace}", f"--filter=^{name}$", "--output=json").stdout
    )
    return release["chart"].rpartition("-")[2]


# One upgrade with every step that needs no controller.

_STORE = partial(pods, kinds.STATEFUL_SET, "store", {"app": "store"})
ITEM = {"size": {"type": "integer"}, "color": {"type": "string"}}
FIRST = chart(
    "1.0.0", crd("Order", "v1beta1", "v1"), _STORE(serviceName="old"), binding("view"), crds=[crd("Item", "v1alpha1")]
)
SECOND = chart(
    "2.0.0",
    crd("Order", "v1", "v1beta1"),
    _STORE(serviceName="new"),
    binding("edit"),
    settings("found", mine="chart"),
    crds=[crd("Item", "v1", fields=ITEM)],
)
ACTIONS = plans(
    before=[{"delete": {"api_version": "v1", "kind": "ConfigMap", "name": "${release}-hook"}, "why": "left by a hook"}],
    after=[
        {"config_map": {"name": "flags", "key": "mode", "value": "new"}, "why": "the new mode"},
        {
            "patch": {
                "api_version": f"{GROUP}/v1",
                "kind": "Order",
                "where": {"spec": {"size": 1}},
                "set": {"spec": {"size": 2}},
            },
            "why": "the least size",
        },
        {"tell": "Warn the cashiers."},
    ],
)
USERS = (
    custom("Order", "v1beta1").new("one", HOME, spec={"size": 1}),
    custom("Item", "v1alpha1").new("one", HOME, spec={"size": 1}),
    settings("found", HOME, mine="user", extra="kept"),
    settings("shop-hook", HOME, a="1"),
    settings("flags", HOME, mode="old"),
)


def set_up(sandbox, major=3):
    cluster = installed(sandbox, FIRST, major=major, objects=USERS)
    cluster.wait_until(lambda: uids(cluster, kinds.POD, HOME), "the StatefulSet's pod")
    cluster.lasting = lasting(cluster, "v1alpha1")
    return cluster


def lasting(cluster, item_version):
    of_users = (custom("Order", "v1"), custom("Item", item_version), kinds.POD)
    found = cluster.client.get(kinds.CONFIG_MAP.ref("found", HOME))
    return [*(uids(cluster, kind, HOME) for kind in of_users), found["metadata"]["uid"]]


def is_at(version, cluster):
    client, new = cluster.client, version == "2.0.0"
    item, order = ("v1", "v1") if new else ("v1alpha1", "v1beta1")
    assert chart_version(cluster) == version
    assert (stored(cluster, "Item"), stored(cluster, "Order")) == (([item], [item]), (["v1", "v1beta1"], [order]))
    assert lasting(cluster, item) == cluster.lasting
    (entry,) = client.get(custom("Item", item).ref("one", HOME))["metadata"]["managedFields"]
    assert (entry["manager"], entry["apiVersion"]) == ("user", f"{GROUP}/{item}")
    assert client.get(custom("Order", "v1").ref("one", HOME))["spec"] == {"size": 2 if new else 1}
    found, flags, hook = (client.get(kinds.CONFIG_MAP.ref(name, HOME)) for name in ("found", "flags", "shop-hook"))
    assert found["data"] == {"mine": "chart" if new else "user", "extra": "kept"}
    assert bool(annotations_of(found)) == bool(labels_of(found)) == new
    assert new or [each["manager"] for each in found["metadata"]["managedFields"]] == ["user"]
    assert (flags["data"], dig(hook, "data")) == (({"mode": "new"}, None) if new else ({"mode": "old"}, {"a": "1"}))
    assert client.get(kinds.STATEFUL_SET.ref("store", HOME))["spec"]["serviceName"] == ("new" if new else "old")
    assert client.get(kinds.ROLE_BINDING.ref("rights", HOME))["roleRef"]["name"] == ("edit" if new else "view")
    assert not list(client.list(kinds.CRD, labels="llmaz-migrate.io/scratch"))


EVERY_STEP = Scenario(
    set_up,
    applied=partial(is_at, "2.0.0"),
    original=partial(is_at, "1.0.0"),
    arguments=("upgrade", str(SECOND), "--adopt", ACTIONS, "--yes"),
    watch=partial(ObjectWitness, refs=[custom("Order", "v1").ref("one", HOME), kinds.POD.ref("store-0", HOME)]),
)
