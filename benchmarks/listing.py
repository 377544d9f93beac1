"""`list` with 50 releases from five repositories, against `helm repo update` and `helm list -A`."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import yaml

from benchmarks.timing import TOOL, Row, medians
from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.releases.scenarios import chart, settings
from tests.sources.repository import Repository, added
from tests.support.cluster import Cluster

CHARTS_A_REPOSITORY = 10
VERSIONS_A_CHART = (1500, 350, 200, 100, 25)  # for indexes of about 25, 6, 3, 2 and 0.4 MB
_VALUES = {f"part{at}": {"image": {"repository": "example.com/part", "tag": "1"}, "replicas": 1} for at in range(60)}


def _chart(name: str, version: str) -> Path:
    templates = (settings(f"{name}-{at}", text="{{ .Chart.Version }} " + "x" * 1000) for at in range(10))
    return chart(version, *templates, values=_VALUES, name=name)


def _older(name: str, number: int) -> dict:
    """An entry with the fields that published charts have."""
    version = f"0.{number // 20}.{number % 20}"
    images = "".join(
        f"- name: part{at}\n  image: registry.example.com/{name}/part{at}:{version}-r1\n" for at in range(5)
    )
    return {
        "annotations": {"category": "Infrastructure", "images": images, "licenses": "Apache-2.0"},
        "apiVersion": "v2",
        "appVersion": version,
        "created": "2026-01-01T00:00:00Z",
        "dependencies": [
            {"name": f"part{at}", "repository": "oci://example.com/all", "version": "2.x.x"} for at in "ab"
        ],
        "description": "A chart that installs one program, with its configuration and its monitoring. " * 3,
        "digest": hashlib.sha256(f"{name}{version}".encode()).hexdigest(),
        "home": f"https://example.com/{name}",
        "icon": f"https://example.com/assets/{name}/icon-220x234.png",
        "keywords": [name, "database", "cluster", "operator"],
        "maintainers": [{"name": "The maintainers", "url": "https://example.com/charts"}],
        "name": name,
        "sources": [f"https://example.com/charts/tree/main/{name}"],
        "urls": [f"{name}-{version}.tgz"],
        "version": version,
    }


def measure(sandbox: Sandbox) -> Iterator[Row]:
    with ExitStack() as stack:
        cluster, repositories = stack.enter_context(closing(Cluster(sandbox.kubeconfig, sandbox))), {}
        for number, versions in enumerate(VERSIONS_A_CHART):
            repository = repositories[f"repository{number}"] = stack.enter_context(Repository())
            names = [f"chart{number}-{at}" for at in range(CHARTS_A_REPOSITORY)]
            repository.publish(*(_chart(name, version) for name in names for version in ("1.1.0", "1.0.0")))
            entries = {name: repository.entries[name] + [_older(name, at) for at in range(versions)] for name in names}
            index = yaml.dump({"apiVersion": "v1", "entries": entries}, Dumper=yaml.CSafeDumper)
            repository.served["index.yaml"] = index.encode()
            for name in names:
                cluster.helm("install", name, _chart(name, "1.0.0"), f"--namespace={name}", "--create-namespace")
        env = added(Path(stack.enter_context(tempfile.TemporaryDirectory())), **repositories)
        listing = partial(cluster.run, TOOL, "list", env=env)
        assert listing().stdout.count("llmaz-migrate upgrade chart") == len(repositories) * CHARTS_A_REPOSITORY

        def by_helm() -> None:
            cluster.helm("repo", "update", env=env)
            cluster.helm("list", "--all-namespaces", env=env)

        ours, helms = medians(3, listing, by_helm, warm_up=0)
        megabytes = sum(len(each.served["index.yaml"]) for each in repositories.values()) / 1e6
    what = f"list, 50 releases, {megabytes:.0f} MB of indexes / helm repo update and helm list -A"
    yield Row(what, f"{ours:.1f} s / {helms:.1f} s", ours / helms, 2)
