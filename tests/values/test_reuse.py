"""Helm's rules for a release's previous values, with no cluster."""

import pytest

from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.records import Record
from llmaz_migrate.text.plain import load_values
from llmaz_migrate.values import reuse

PINNED, NULL = "image: {tag: pinned}", "image: {tag: null}"


@pytest.mark.parametrize(
    ("files", "flags", "tags"),
    [
        ((PINNED,), (("--set", "image.tag=null"),), []),
        ((PINNED, NULL), (), []),
        ((NULL, PINNED), (), ["pinned"]),
    ],
)
def test_a_null_removes_the_previous_value_and_that_of_an_earlier_file(files, flags, tags):
    asked = Chart(reference="app", version="1", values=files, flags=(("--reuse-values",), *flags))

    chart, record = reuse.as_helm(asked, Record({"config": {"image": {"tag": "old"}}}))

    layers = (record.release["config"], *map(load_values, chart.values))
    assert [tag for each in layers for tag in each["image"].values()] == tags


@pytest.mark.parametrize(
    ("given", "left"),
    [
        (["image.tag=new,image.tag=null,port=1"], ["port=1"]),
        (["image.tag=new", "image=null"], ["", ""]),
        (["image.tag=null", "image.tag=new"], ["", "image.tag=new"]),
    ],
)
def test_a_null_removes_what_an_earlier_set_gives(given, left):
    asked = Chart(reference="app", version="1", flags=(("--reuse-values",), *(("--set", each) for each in given)))

    chart, _ = reuse.as_helm(asked, Record({"config": {"image": {"tag": "old"}}}))

    assert [text for _, text in chart.flags[1:]] == left
