"""Any text reads back as it was written."""

import json

import pytest

from llmaz_migrate.helm import manifest, plain
from llmaz_migrate.helm.chart import Archive
from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.kube.client import connect
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.sandbox import binaries
from llmaz_migrate.text.plain import dump, dump_inline, dump_json, load_plain
from llmaz_migrate.text.splice import splice

ODD = "\U0001f525\x85\u2028\u2029\ufeff\uffff\x7f\x9b\x00\x1b\r\t\xa0"
TEXTS = {f"k{at}-{n}": form.format(each) for at, each in enumerate(ODD) for n, form in enumerate(("{}", "a {} b\nc\n"))}
ALERTS = kinds.CONFIG_MAP.new("any-text", "default", data=TEXTS)


@pytest.mark.parametrize("write", [dump, dump_inline, dump_json])
def test_what_is_written_reads_back(write):
    assert load_plain(write(ALERTS)) == ALERTS


@pytest.mark.parametrize("text", ["# ours\na: \U0001f525\nb: |\n  x\n  y\n", '{"a": "\U0001f525", "b": "x"} # ours\n'])
def test_a_splice_keeps_the_rest(text):
    for each in TEXTS.values():
        edited = splice(text, wanted := {"a": "\U0001f525", "b": each, "c": [each]})
        assert load_plain(edited) == wanted and "# ours" in edited


def test_a_document_and_a_file_of_json_manifests_read_back(tmp_path):
    assert manifest.parse(manifest.document_of(ALERTS).text)[0].obj == ALERTS
    for escaped in (True, False):
        (file := tmp_path / "all.json").write_text(json.dumps(ALERTS, ensure_ascii=escaped), encoding="utf-8")
        assert Archive.of(plain.as_chart(str(file))).objects == [ALERTS]


def test_a_server_side_apply_takes_it(control_plane):
    client = connect(str(control_plane.kubeconfig))
    client.apply(ALERTS, "test", force=True, dry_run=False)
    assert client.get(Ref.of(ALERTS))["data"] == TEXTS


def test_a_post_renderer_of_flux_takes_an_emoji(monkeypatch):
    monkeypatch.setenv("PATH", str(binaries.binary("kubectl").parent))
    obj = kinds.CONFIG_MAP.new("a", data={"a": "\U0001f525 \u2028 \x1b"})
    overlay = Overlay(kustomizations=({"commonAnnotations": {"b": "\U0001f525"}},))
    (built,) = overlay.on([manifest.document_of(obj)], "default")
    assert (built.obj["data"], built.obj["metadata"]["annotations"]) == (obj["data"], {"b": "\U0001f525"})
