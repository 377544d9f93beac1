"""For the same command line, Helm and llmaz-helm leave the same values and manifest."""

import pytest

from tests.as_helm.app import chart
from tests.upgrade.scenarios import slow

FILES = {
    "first.yaml": "old: 1\nmap: {a: first, b: first}\nlist: [a, b]\nsub: {old: true}\n",
    "one.yaml": "map: {b: one}\nnumber: 1000000\nwords: [yes, 'no', 010, 1e3]\n",
    "two.yaml": "map: {b: two, c: two}\nglobal: {shared: 1}\n",
    "null.yaml": "map: {a: null}\nold: null\n",
    "empty.yaml": "# nothing\n",
    "windows.yaml": "\ufeffmap:\r\n  b: windows\r\n",
    "text.txt": "two\nlines\n",
}
WAYS = [
    "",
    "-f one.yaml",
    "--set number=1000000,map.b=set",
    "-f empty.yaml",
    "-f one.yaml -f two.yaml",
    "--set map.b=set -f two.yaml,one.yaml",
    "-f null.yaml",
    "-f windows.yaml",
    "--set map.a=null",
    "--set list[1]=x --set other={a,b}",
    "--set-string number=2 --set-literal text=a,b=c",
    '--set-json map={"d":[1,null]} --set map.e=1',
    "--set-file text=text.txt",
    "--reset-values",
    "--reset-values --reuse-values -f one.yaml",
    "--reuse-values=false --set a=1",
    "--reset-then-reuse-values",
    "--reset-then-reuse-values -f one.yaml --set a=1",
    "--reset-then-reuse-values --set list[1]=x",
    "--reset-then-reuse-values --set map.a=null,a=1",
    "--reset-then-reuse-values -f null.yaml",
]


def left_by_both(apps, tmp_path, way, name):
    """Each upgrades a release of its own, and the release's name is taken out of the result."""
    old, new = (chart(tmp_path, version, hooks=False) for version in ("1.0.0", "2.0.0"))
    words = way.split()
    for file, text in FILES.items():
        (tmp_path / file).write_bytes(text.encode())
        words = [word.replace(file, str(tmp_path / file)) for word in words]
    for command, release in ((apps.theirs, f"helms{name}"), (apps.ours, f"ours{name}")):
        apps.install(old, "-f", tmp_path / "first.yaml", "--skip-crds", name=release)
        command("upgrade", release, new, "--skip-crds", *words)
        record = apps.record(name=release)
        yield record.get("config") or {}, record["manifest"].replace(release, "NAME"), record["version"]


@pytest.mark.parametrize(("apps", "ways"), [(3, WAYS[:3]), slow(3, WAYS[3:]), slow(4, WAYS)], indirect=["apps"])
def test_each_way_of_giving_values(apps, tmp_path, ways):
    left = {way: list(left_by_both(apps, tmp_path, way, number)) for number, way in enumerate(ways)}
    assert {way: ours for way, (_, ours) in left.items()} == {way: helms for way, (helms, _) in left.items()}


@pytest.mark.slow
def test_reuse_values_keeps_the_same_values_and_hides_no_new_default(apps, tmp_path):
    helms, ours = left_by_both(apps, tmp_path, "--reuse-values --set a=1", 0)
    assert ours[0] == helms[0]
    assert ours[1] == helms[1].replace("idle:1.0.0", "idle:2.0.0") != helms[1]
