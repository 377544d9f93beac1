import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube.client import connect
from llmaz_migrate.kube.errors import ApiError, Conflict, Forbidden, NotFound
from llmaz_migrate.kube.resources import BUILT_IN
from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import CONFIG_MAP, CRD, ROLE, SECRET
from llmaz_migrate.model.objects import Kind, Ref, name_of


@pytest.fixture
def client(control_plane):
    return control_plane.client.fork()


def test_an_object_is_created_changed_and_deleted_under_our_field_manager(client, namespace):
    ref = ROLE.ref("system:a b?é", namespace)
    made = client.create(ROLE.new(ref.name, namespace, metadata={"labels": {"a": "1", "b": "2"}}))
    assert [entry["manager"] for entry in made["metadata"]["managedFields"]] == ["llmaz-migrate"]

    patched = client.patch(ref, {"metadata": {"labels": {"a": None}}})
    assert client.get(ref)["metadata"]["labels"] == {"b": "2"}
    client.replace(patched)

    client.delete(ref, uid=made["metadata"]["uid"])
    assert client.get(ref) is None
    with pytest.raises(NotFound):
        client.delete(ref)


def test_a_write_from_a_stale_read_is_a_conflict(client, namespace):
    stale = client.create(CONFIG_MAP.new("a", namespace))
    ref, version = Ref.of(stale), stale["metadata"]["resourceVersion"]
    client.patch(ref, {"data": {"k": "v"}})
    for write in (
        lambda: client.replace(stale),
        lambda: client.patch(ref, {"metadata": {"resourceVersion": version}, "data": None}),
        lambda: client.delete(ref, uid="another"),
    ):
        with pytest.raises(Conflict):
            write()


def test_a_dry_run_changes_nothing(client, namespace):
    made = client.create(CONFIG_MAP.new("a", namespace))
    client.create(CONFIG_MAP.new("b", namespace), dry_run=True)
    client.patch(Ref.of(made), {"data": {"k": "v"}}, dry_run=True)
    client.delete(Ref.of(made), dry_run=True)
    assert (client.get(Ref.of(made)), client.get(CONFIG_MAP.ref("b", namespace))) == (made, None)


@pytest.mark.parametrize("name", ["", "..", "a/status"])
def test_a_missing_or_odd_name_never_reaches_other_objects(client, namespace, name):
    made = client.create(SECRET.new("a", namespace))
    with pytest.raises(BadInput):
        client.delete(SECRET.ref(name, namespace))
    assert client.get(Ref.of(made)) == made


def test_what_is_forbidden_is_not_absent(reach, token):
    with pytest.raises(Forbidden, match="nobody"):
        reach({"token": token, "as": "nobody"}).get(SECRET.ref("absent", "default"))


def test_lists_are_paged_selected_and_counted(client, namespace):
    before = client.count(SECRET)
    secrets = [SECRET.new(f"s{n}", namespace, metadata={"labels": {"odd": str(n % 2)}}) for n in range(9)]
    with ThreadPoolExecutor(9) as pool:
        [*pool.map(client.create, secrets)]

    for metadata_only in (False, True):
        items = [*client.list(SECRET, namespace, labels="odd=1", page=2, metadata_only=metadata_only)]
        assert [Ref.of(item) for item in items] == [SECRET.ref(f"s{n}", namespace) for n in (1, 3, 5, 7)]
        assert ("type" in items[0]) != metadata_only
    assert [name_of(item) for item in client.list(SECRET, namespace, fields="metadata.name=s2")] == ["s2"]
    assert client.count(SECRET) == before + 9


def test_a_large_object_and_a_plain_text_answer_arrive_whole(client, namespace):
    data = {"k": "é" * 400_000}
    assert client.get(Ref.of(client.create(CONFIG_MAP.new("a", namespace, data=data))))["data"] == data
    assert client.request("GET", "/livez/ping") == {"text": "ok"}


def test_the_built_in_table_agrees_with_the_server(client):
    assert set(BUILT_IN.values()) <= set(client.resources()[0])


def test_a_kind_is_served_only_while_its_crd_is_installed(client, control_plane, namespace):
    kind = Kind(f"{namespace}.test/v1", "Goose")
    assert not client.serves(kind)
    assert not client.serves(Kind(kinds.POD.api_version, "Goose"))
    assert client.get(kind.ref("a")) is None

    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"group": kind.group, "scope": "Cluster", "names": {"kind": "Goose", "plural": "geese"}}
    crd = client.create(CRD.new(f"geese.{kind.group}", spec=spec | {"versions": [version]}))
    control_plane.wait_for(lambda: client.serves(kind), "the CRD")

    assert client.path(kind, "ignored", "a") == f"/apis/{kind.api_version}/geese/a"

    client.delete(Ref.of(crd))
    control_plane.wait_for(lambda: not connect(str(control_plane.kubeconfig)).serves(kind), "the CRD to go")
    with pytest.raises(NotFound, match="does not serve Goose"):
        list(client.list(kind))
    assert not client.serves(kind)


def test_a_watch_gives_events_as_they_come(client, namespace):
    client.create(SECRET.new("earlier", namespace))
    events = client.watch(SECRET, namespace, resource_version=client.version_of_list(SECRET, namespace), seconds=600)
    made = client.create(SECRET.new("a", namespace))
    assert next(events) == ("ADDED", made)
    client.delete(Ref.of(made))
    assert next(events)[0] == "DELETED"


def test_a_refused_write_of_a_secret_shows_none_of_its_data(client, namespace):
    stored = base64.b64encode(b"stored-password").decode()
    ref = Ref.of(client.create(SECRET.new("a", namespace, data={"old": stored})))
    for write in (
        lambda: client.patch(ref, {"stringData": {"new": "hunter2"}, "immutable": "maybe"}),
        lambda: client.patch(ref, {"data": {"new": "hunter2!"}}),
        lambda: client.create(SECRET.new("b", namespace, stringData={"bad key": "hunter2"})),
    ):
        with pytest.raises(ApiError) as caught:
            write()
        assert caught.value.status in (400, 422)
        assert "hunter2" not in caught.value.cause and stored not in caught.value.cause
