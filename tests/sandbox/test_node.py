import socket

import pytest

from llmaz_migrate.kube.errors import ApiError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.sandbox import load, lws
from llmaz_migrate.sandbox.node.container import Host
from llmaz_migrate.sandbox.node.kubelet import RunningPod


def start_pod(cluster, image="example.com/idle:1", **spec):
    spec = {"containers": [{"name": "main", "image": image}], **spec}
    return Ref.of(cluster.client.create(kinds.POD.new("one", "default", spec=spec)))


def container_of(cluster, pod):
    return dig(cluster.client.get(pod), "status", "containerStatuses", default=[{}])[0]


def events(cluster):
    return " ".join(event["message"] for event in cluster.client.list(kinds.EVENT, "default"))


def test_a_pod_waits_for_its_secret_and_reports_its_end_before_it_goes(cluster):
    pod = start_pod(cluster, volumes=[{"name": "late", "secret": {"secretName": "late"}}])
    cluster.wait_until(lambda: 'secret "late" not found' in events(cluster))
    assert not container_of(cluster, pod)["ready"]

    cluster.client.create(kinds.SECRET.new("late", "default"))
    cluster.wait_until(lambda: container_of(cluster, pod)["ready"])
    version = cluster.client.version_of_list(kinds.POD)
    cluster.client.delete(pod)

    changes = cluster.client.watch(kinds.POD, "default", resource_version=version, seconds=60)
    last = next(obj for event, obj in changes if event == "DELETED")
    assert last["status"]["phase"] == "Succeeded"
    assert last["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 0


def test_a_pod_that_is_deleted_as_it_reports_its_start_ends_cleanly(control_plane, request):
    client, host = control_plane.client, Host(control_plane.folder)
    for kind in (kinds.SECRET, kinds.CONFIG_MAP):
        request.addfinalizer(host.mirror(kind).close)
    spec = {"nodeName": "none", "containers": [{"name": "main", "image": "example.com/idle:1"}]}
    control_plane.wait_for(lambda: client.get(kinds.SERVICE_ACCOUNT.ref("default", "default")), "the pod's account")
    made = client.create(kinds.POD.new("early", "default", spec=spec))
    running, version = RunningPod(host, made, "198.18.0.1", {}), client.version_of_list(kinds.POD)

    def delete_during_a_report(method):
        if method == "PATCH":
            client.delete(running.ref)
            running.observe(client.get(running.ref), False)

    host.client.guard = delete_during_a_report
    running.thread.start()

    changes = client.watch(kinds.POD, "default", resource_version=version, seconds=60)
    last = next(obj for event, obj in changes if event == "DELETED" and name_of(obj) == "early")
    assert last["status"]["phase"] == "Succeeded"


def test_a_missing_image_shows_in_the_status_and_in_an_event(cluster):
    pod = start_pod(cluster, "example.com/missing:1")

    cluster.wait_until(lambda: "Failed to pull image" in events(cluster))

    assert container_of(cluster, pod)["state"]["waiting"]["reason"] == "ErrImagePull"


def test_a_program_that_crashes_is_restarted(cluster):
    pod = start_pod(cluster, "example.com/crash:1")

    cluster.wait_until(lambda: container_of(cluster, pod).get("restartCount", 0) >= 2)

    assert container_of(cluster, pod)["lastState"]["terminated"]["exitCode"] == 1


def test_a_full_node_takes_no_third_replica(cluster):
    cluster.sandbox.set_cpu("2500m")
    cluster.wait_until(lambda: cluster.kubectl("get", "node", "-o=jsonpath={..allocatable.cpu}").stdout == "2500m")

    cluster.scale(3)

    cluster.wait_until(lambda: "Insufficient cpu" in str(cluster.lws_pods()))
    assert sorted(pod["status"]["phase"] for pod in cluster.lws_pods()) == ["Pending", "Running", "Running"]


def test_the_api_server_reaches_no_listener_but_our_pods(cluster):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        hook = {
            "name": "by-url.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 2,
            "clientConfig": {"url": f"https://127.0.0.1:{listener.getsockname()[1]}/"},
            "rules": [
                {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["leaderworkersets"]}
            ],
        }
        cluster.client.create(kinds.VALIDATING_WEBHOOKS.new("by-url", webhooks=[hook]))

        assert "connection refused" in cluster.wait_until(cluster.failure_of_request)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(("how", "symptom"), [("close", "EOF"), ("hang", "deadline exceeded")])
def test_broken_traffic_fails_as_a_network_does_and_can_be_mended(make_cluster, how, symptom):
    def impatient(objects):
        for hook in (hook for obj in objects for hook in obj.get("webhooks", [])):
            hook["timeoutSeconds"] = 2

    cluster = make_cluster(impatient)

    cluster.break_traffic(lws.HOME, how)
    cluster.wait_until(lambda: symptom in cluster.failure_of_request())

    cluster.break_traffic(lws.HOME, None)
    cluster.wait_until(lambda: cluster.failure_of_request() == "")


def test_the_neighbour_listens_on_the_webhook_port_but_is_no_lws(cluster):
    pod = name_of(next(cluster.client.list(kinds.POD, "llmaz-system")))
    cluster.wait_until(lambda: container_of(cluster, kinds.POD.ref(pod, "llmaz-system")).get("ready"))

    with pytest.raises(ApiError) as failure:
        cluster.client.request("GET", f"/api/v1/namespaces/llmaz-system/pods/https:{pod}:9443/proxy/")

    assert failure.value.status == 404
    assert not load.answers(cluster.client, "llmaz-system", pod)


@pytest.mark.slow
def test_the_cluster_works_again_after_the_api_server_restarts(cluster):
    workloads = cluster.workload_uids()

    cluster.sandbox.stop_api_server()
    cluster.sandbox.start_api_server()

    assert cluster.reconciles(seconds=60)
    cluster.wait_until(lambda: cluster.failure_of_request() == "")
    assert cluster.workload_uids() == workloads
