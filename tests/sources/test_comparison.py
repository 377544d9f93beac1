"""Whether a published chart is the installed one."""

import base64

import pytest

from llmaz_migrate.helm.chart import ChartFiles
from llmaz_migrate.sources.comparison import difference

FILES = {
    "Chart.yaml": b"{name: shop, appVersion: v1}",
    "values.yaml": b"{image: ours, replicas: 1}",
    "templates/a.yaml": b"a",
    "crds/b.yaml": b"b",
}


def record(defaults, revision=1, config=None):
    templates, crds = ([{"name": name, "data": base64.b64encode(FILES[name])}] for name in list(FILES)[2:])
    chart = {"metadata": {"name": "shop", "appVersion": "v1"}, "templates": templates, "files": crds}
    return {"version": revision, "config": config, "chart": chart | {"values": defaults}}


@pytest.mark.parametrize(
    ("changed", "part"),
    [
        ({"README.md": b"other"}, ""),
        ({"crds/b.yaml": b"other"}, "crds/b.yaml"),
        ({"templates/c.yaml": b""}, "templates/c.yaml"),
        ({"Chart.yaml": b"{name: shop, appVersion: v1-fork}"}, "appVersion in Chart.yaml"),
        ({"values.yaml": b"{image: theirs, replicas: 1}"}, "image in values.yaml"),
        ({"values.yaml": b"{image: ours, replicas: 1, more: 1}"}, "more in values.yaml"),
    ],
)
def test_a_fork_differs(changed, part):
    assert difference(ChartFiles(FILES | changed), record({"image": "ours", "replicas": 1})) == part


@pytest.mark.parametrize(
    ("defaults", "part"),
    [
        ({"image": "ours", "replicas": 3}, ""),
        ({"replicas": 3}, ""),  # the previous chart had no such key
        ({"image": "theirs", "replicas": 3}, "image in values.yaml"),
    ],
)
def test_reuse_values_hides_the_charts_defaults_but_not_a_fork(defaults, part):
    assert difference(ChartFiles(FILES), record(defaults, 2, {"replicas": 3})) == part
