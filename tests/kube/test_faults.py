import logging
import threading
import time

import pytest

from llmaz_migrate.errors import BadInput
from llmaz_migrate.kube.errors import ApiError, Conflict, OutOfTime, Unreachable
from llmaz_migrate.kube.session import TIMEOUT_VARIABLE
from llmaz_migrate.model.kinds import CONFIG_MAP, NAMESPACE, SECRET
from llmaz_migrate.model.objects import Kind, name_of
from llmaz_migrate.sandbox.wait import wait_until
from tests.kube.relays import answer, cut_short, forward, lose_reply, reset, silence, trickle

DEFAULT = NAMESPACE.ref("default")


@pytest.fixture
def client(reach, front):
    """One that has had an answer, and so is patient."""
    client = reach()
    client.get(DEFAULT)
    front.seen.clear()
    return client


@pytest.mark.parametrize(
    "fault",
    [answer(429), answer(500), answer(502, "<html>"), answer(503), reset, cut_short, silence, trickle],
    ids=["429", "500", "502", "503", "reset", "cut short", "silence", "trickle"],
)
def test_a_passing_fault_is_outlasted_and_the_guard_is_asked_each_time(client, front, fault):
    asked = []
    client.guard = asked.append
    front.faults += [fault, fault]

    assert name_of(client.request("GET", "/api/v1/namespaces/default", timeout=0.5)) == "default"
    assert len(front.seen) >= 3 and len(asked) >= 3 and set(asked) == {"GET"}


@pytest.mark.parametrize(
    ("fault", "told"), [(reset, "eof"), (cut_short, "eof"), (silence, "timeout"), (trickle, "timeout")]
)
def test_without_retries_the_kind_of_fault_is_told(client, front, fault, told):
    front.faults.append(fault)
    with pytest.raises(Unreachable) as caught:
        client.request("GET", "/version", timeout=1 if told == "timeout" else 60, retry=False)
    wait_until(lambda: front.seen, "the relay to note the request")
    assert (caught.value.fault, len(front.seen)) == (told, 1)


def test_a_cluster_that_never_answered_gets_no_patience(reach, closed_port):
    client = reach(server=f"https://127.0.0.1:{closed_port}")
    client.patience, client.deadline = 3600, time.monotonic() + 30
    with pytest.raises(Unreachable, match=rf"127.0.0.1:{closed_port} \(context test\): connection refused"):
        client.get(DEFAULT)


def test_a_lasting_fault_ends_with_patience_and_is_never_read_as_absence(client, front):
    client.patience = 0.2
    front.faults += [answer(503)] * 100
    for question in (lambda: client.get(DEFAULT), lambda: client.serves(Kind("x.test/v1", "X"))):
        with pytest.raises(ApiError, match="503"):
            question()


def test_a_sign_in_page_is_never_read_as_an_answer(client, front):
    front.faults += [answer(200, "<html>")] * 4
    for question in (
        lambda: client.get(DEFAULT),
        lambda: [*client.list(NAMESPACE)],
        lambda: client.count(NAMESPACE),
        lambda: client.serves(Kind("x.test/v1", "X")),
    ):
        with pytest.raises(Unreachable, match="not come from a Kubernetes API server"):
            question()


def test_a_redirect_is_not_followed(client, front):
    front.faults.append(answer(302, Location=f"{front.url}/version"))
    with pytest.raises(ApiError, match="302"):
        client.get(DEFAULT)


@pytest.mark.parametrize("fault", [silence, trickle, answer(429, Retry_After=600)], ids=["silence", "trickle", "429"])
def test_nothing_runs_past_the_deadline(client, front, fault):
    client.patience, client.deadline = 3600, time.monotonic() + 2
    front.faults.append(fault)
    with pytest.raises(OutOfTime):
        client.request("GET", "/version", timeout=3600)
    wait_until(lambda: front.seen, "the relay to note the request")
    assert len(front.seen) == 1


def test_a_guard_stops_a_retry_and_a_fork_is_not_bound_by_it(client, front, namespace):
    def lost_after_the_first(method):
        if front.seen:
            raise InterruptedError(method)

    client.guard = lost_after_the_first
    front.faults.append(answer(503))
    with pytest.raises(InterruptedError, match="POST"):
        client.create(CONFIG_MAP.new("a", namespace))
    assert client.fork().get(CONFIG_MAP.ref("a", namespace)) is None


def test_a_create_whose_reply_was_lost_ends_in_a_conflict(client, front, namespace):
    front.faults.append(lose_reply)
    with pytest.raises(Conflict):
        client.create(CONFIG_MAP.new("a", namespace))


def test_a_restart_of_the_api_server_is_outlasted(control_plane):
    client = control_plane.client.fork()
    client.patience = 180
    client.get(DEFAULT)
    control_plane.stop_api_server()
    starting = threading.Thread(target=control_plane.start_api_server)
    starting.start()
    try:
        assert name_of(client.get(DEFAULT)) == "default"
    finally:
        starting.join()


def test_a_list_outlives_its_continue_token_and_repeats_nothing(client, front, control_plane, namespace):
    for name in "abcde":
        control_plane.client.create(SECRET.new(name, namespace))
    front.faults += [forward, answer(410, {"reason": "Expired"})]
    assert [name_of(item) for item in client.list(SECRET, namespace, page=2)] == [*"abcde"]


def test_a_broken_group_is_reported_and_the_rest_are_listed(client, front):
    def break_apps(exchange):
        (answer(503) if exchange.path == "/apis/apps/v1" else forward)(exchange)

    front.faults += [break_apps] * 500
    found, unread = client.resources()
    assert "apps/v1" in unread
    assert SECRET in [resource.kind for resource in found]


def test_a_watch_on_a_silent_connection_ends(client, front, namespace):
    front.faults += [silence] * 10
    assert [*client.watch(SECRET, namespace, resource_version="1", seconds=0.3)] == []


def test_a_broken_watch_goes_on_after_its_last_event(client, front, control_plane, namespace):
    direct = control_plane.client
    since = direct.version_of_list(SECRET, namespace)
    events = client.watch(SECRET, namespace, resource_version=since, seconds=60)
    front.faults.append(cut_short)
    for name in "ab":
        direct.create(SECRET.new(name, namespace))
        assert name_of(next(events)[1]) == name
    assert len(front.seen) == 2


def test_a_watch_from_a_version_that_is_gone_says_410(client, front, namespace):
    front.faults.append(answer(200, '{"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}\n'))
    with pytest.raises(ApiError, match="410 Expired"):
        [*client.watch(SECRET, namespace, resource_version="1", seconds=60)]


def test_one_connection_serves_many_requests_errors_included(client, front):
    for _ in range(3):
        client.get(DEFAULT)
        client.fork().get(NAMESPACE.ref("absent"))
    assert len({seen.port for seen in front.seen}) == 1


def test_the_log_holds_method_path_and_status_only(client, namespace, caplog):
    with caplog.at_level(logging.DEBUG, "llmaz_migrate.kube"):
        client.create(SECRET.new("a", namespace, stringData={"password": "hunter2"}))
    own = [record.message for record in caplog.records if record.thread == threading.get_ident()]
    assert own == [f"POST /api/v1/namespaces/{namespace}/secrets 201"]


@pytest.mark.parametrize("value", ["soon", "0", "nan", "inf"])
def test_a_bad_request_timeout_is_named(reach, monkeypatch, value):
    monkeypatch.setenv(TIMEOUT_VARIABLE, value)
    with pytest.raises(BadInput, match=TIMEOUT_VARIABLE):
        reach()
