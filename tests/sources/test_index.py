"""Every layout of an index gives the same versions as a parser does."""

import json

import pytest
import yaml

from llmaz_migrate.sources.index import Index
from llmaz_migrate.sources.source import ChartVersion, newest


def entry(version, app="", **more):
    decoys = {
        "annotations": {"changes": "- version: 9.9.9\nurls:\n- wrong\n\nshop:\n"},
        "dependencies": [{"name": "db", "version": "7.7.7"}],
    }
    return decoys | {"urls": [f"shop-{version}.tgz"], "version": version} | ({"appVersion": app} if app else {}) | more


SHOP = [entry("1.10", "v2.0"), entry("v1.2.0+build.1", description="version: 8 " * 30), entry("1.3.0-rc.1", "1.0")]
DOCUMENT = {"apiVersion": "v1", "entries": {"a": [entry("5.0.0")], "none": [], "shop": SHOP}, "generated": "2026"}


class IndentedLists(yaml.SafeDumper):
    def increase_indent(self, flow=False, indentless=False):
        return super().increase_indent(flow, False)


@pytest.mark.parametrize(
    "text",
    [
        yaml.safe_dump(DOCUMENT),
        yaml.safe_dump(DOCUMENT, indent=4),
        yaml.dump(DOCUMENT, Dumper=IndentedLists),
        yaml.safe_dump(DOCUMENT, default_flow_style=None),
        yaml.safe_dump(DOCUMENT, default_flow_style=True),
        yaml.safe_dump(DOCUMENT, default_style='"'),
        yaml.safe_dump(DOCUMENT, explicit_start=True).replace("  shop:\n  -", "  shop:\n  # ours\n  -"),
        yaml.safe_dump({"entries": {"shop": [dict(reversed(each.items())) for each in SHOP]}}, sort_keys=False),
        json.dumps(DOCUMENT, indent="\t"),
    ],
    ids=["helm", "wide", "yq", "mixed", "flow", "quoted", "comment", "version first", "json"],
)
def test_a_chart_has_its_own_versions_and_no_others(text):
    index = Index(text)
    expected = [(each["version"], each.get("appVersion", ""), each["urls"]) for each in SHOP]
    assert [(each.version, each.app_version, each.urls) for each in index.entries("shop")] == expected
    assert index.entries("sho") == index.entries("none") == index.entries("generated") == []


@pytest.mark.parametrize(
    ("installed", "versions", "devel", "expected"),
    [
        ("1.0.0", "1.9.0 v1.10.0 2.0.0-rc.1 latest", False, "v1.10.0"),
        ("1.0.0", "1.9.0 2.0.0-rc.1", True, "2.0.0-rc.1"),
        ("2.0.0-rc.1", "1.9.0 2.0.0-rc.1 2.0.0-rc.2", False, "2.0.0-rc.2"),
        ("2.0.0-rc.1", "2.0.0 2.1.0-rc.1", False, "2.0.0"),
    ],
)
def test_the_newest_is_stable_unless_only_a_prerelease_can_follow(installed, versions, devel, expected):
    assert newest([*map(ChartVersion, versions.split())], ChartVersion(installed), devel=devel).version == expected
