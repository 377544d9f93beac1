"""The model of lws as manifests and as a chart, and owners for it. No Flux or Argo CD runs: the tests play them."""

from functools import cache, partial

import yaml

from llmaz_migrate.model import kinds
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import images_of, template_of
from llmaz_migrate.sandbox import install, lws
from tests.checks.test_gitops import HELM_RELEASE, serve
from tests.crash.scenario import Scenario
from tests.releases.scenarios import HOME, NAME, chart, chart_version, folder_of, installed, plans, settings
from tests.support.cluster import STEADY, Cluster, lws_deployment
from tests.support.object_witness import ObjectWitness
from tests.support.widgets.manifest import deployment

OPERATOR = kinds.DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, lws.HOME)
SERVER_SIDE = ("apply", "--server-side", "--filename")
FLAGS, SHOP = kinds.CONFIG_MAP.ref("flags", HOME), kinds.DEPLOYMENT.ref(NAME, HOME)
RENAMES = plans(values={"renames": [{"old": "size", "new": "volume"}]})


def objects_of(version):
    """Each version has a ConfigMap of its own."""
    objects = install.objects_in("lws.yaml")
    template_of(lws_deployment(objects))["spec"]["containers"][0].update(
        image=f"example.com/model-of-lws:v{version}",
        args=list(STEADY),
        env=[{"name": "Z", "value": "1"}, {"name": "A", "value": "$(Z)"}],  # not in the order of managedFields
    )
    kin = {"metadata": {"labels": {"app.kubernetes.io/part-of": "lws"}}}
    return [*objects, merged(settings(f"of-{version}", lws.HOME, a="1"), kin)]


@cache
def manifests(version):
    return str(folder_of({"all.yaml": yaml.safe_dump_all(objects_of(version))}) / "all.yaml")


def applied(sandbox, how=SERVER_SIDE):
    sandbox.reset()
    cluster = Cluster(sandbox.kubeconfig, sandbox)
    cluster.kubectl(*how, manifests("1.0.0"))
    install.await_serving(cluster.client)
    install.start_workload(cluster.client)
    return cluster


def runs(version, cluster):
    found = cluster.client.get(OPERATOR)
    assert (images_of(found), found["spec"]["replicas"]) == ([f"example.com/model-of-lws:v{version}"], 2)
    assert bool(cluster.client.get(kinds.CONFIG_MAP.ref("of-2.0.0", lws.HOME))) == (version == "2.0.0")
    # It fails on a conflict too.
    changed = cluster.kubectl("diff", "--server-side", "--filename", manifests(version), expect=None)
    assert (changed.returncode, changed.stdout) == (0, ""), changed.stdout + changed.stderr


MANIFESTS = Scenario(
    applied,
    applied=partial(runs, "2.0.0"),
    original=partial(runs, "1.0.0"),
    arguments=("upgrade", manifests("2.0.0"), "--yes"),
)


def shop(version):
    """A chart with no controller, whose values and objects differ by version."""
    key = "size" if version == "1.0.0" else "volume"
    data = {"size": f"{{{{ .Values.{key} }}}}", "token": "{{ .Values.token }}", "colour": "{{ .Values.colour }}"}
    pods = deployment("shop", "", f"shop:{version}", {"app": "shop"})
    pods["metadata"]["labels"] = {"helm.sh/chart": f"shop-{version}"}
    return str(chart(version, settings("flags", **data), settings(f"of-{version}"), pods, values={key: 1}))


def under_flux(sandbox):
    cluster = installed(sandbox, shop("1.0.0"), "--set=size=5")
    serve(cluster, HELM_RELEASE)
    source = {"chart": NAME, "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "ours"}}
    cluster.client.create(HELM_RELEASE.new(NAME, HOME, spec={"chart": {"spec": source}, "values": {"size": 5}}))
    origin = {f"{HELM_RELEASE.group}/name": NAME, f"{HELM_RELEASE.group}/namespace": HOME}
    cluster.client.patch(SHOP, {"metadata": {"labels": origin}})
    return cluster


def suspended_at(version, cluster):
    client = cluster.client
    assert (chart_version(cluster), images_of(client.get(SHOP))) == (version, [f"example.com/shop:{version}"])
    assert client.get(FLAGS)["data"]["size"] == "5"
    assert client.get(HELM_RELEASE.ref(NAME, HOME))["spec"]["suspend"] is True


UNDER_FLUX = Scenario(
    under_flux,
    applied=partial(suspended_at, "2.0.0"),
    original=partial(suspended_at, "1.0.0"),
    arguments=("upgrade", shop("2.0.0"), RENAMES, "--pause-owner", "--yes"),
    watch=partial(ObjectWitness, refs=[FLAGS, SHOP]),
)
