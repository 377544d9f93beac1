import base64
import random
from bisect import bisect_left

import pytest

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.helm import records
from llmaz_migrate.model import kinds
from llmaz_migrate.model.patches import merged
from tests.checks.helpers import NEW, OLD, create, findings, migrator, move


class Release:
    """Writes records as an interrupted or failed Helm leaves them."""

    def __init__(self, cluster):
        self.client, self.live = cluster.client, ClusterLive(Clusters(str(cluster.kubeconfig), None))
        self.secret, self.record = records.read(self.live, self.history()[0])

    def history(self):
        return records.find_history(self.live, "llmaz", NEW)

    def variant(self, number, status, **fields):
        return records.Record(merged(self.record.release, {"version": number, "info": {"status": status}, **fields}))

    def write(self, number, status, **fields):
        labels = self.secret["metadata"]["labels"] | {"version": str(number), "status": status}
        body = kinds.SECRET.new(f"sh.helm.release.v1.llmaz.v{number}", NEW, metadata={"labels": labels})
        body |= {"type": self.secret["type"], "data": {"release": self.variant(number, status, **fields).text()}}
        (self.client.replace if number <= len(self.history()) else self.client.create)(body)


@pytest.mark.slow
def test_the_newest_record_is_not_taken_for_the_truth(helm_cluster):
    release = Release(helm_cluster)
    assert findings(helm_cluster) == {}

    release.write(2, "pending-upgrade", manifest="")
    pending = findings(helm_cluster)["helm-pending"]
    assert "pending-upgrade for 0:" in pending and "helm rollback" not in pending

    release.write(1, "failed")
    release.write(2, "failed", manifest="")
    assert findings(helm_cluster).keys() == {"helm-not-deployed"}

    release.write(1, "deployed")
    assert findings(helm_cluster)["helm-failed"].startswith("warning")
    move(helm_cluster)
    assert [revision.status for revision in release.history()] == ["superseded", "failed", "deployed"]
    assert "lws-webhook-service" in helm_cluster.helm("get", "manifest", "llmaz", "-n", NEW).stdout


@pytest.mark.slow
def test_size_adoption_and_a_missing_record_are_seen_beforehand(helm_cluster):
    release = Release(helm_cluster)
    create(helm_cluster, kinds.NAMESPACE.new("team"))
    helm_cluster.wait_until(lambda: findings(helm_cluster, {"to-namespace": "team"}).keys() == {"namespace-adopted"})

    def padding(size):
        return {"config": {"padding": base64.b64encode(random.Random(0).randbytes(size)).decode()}}

    def overflows(size):
        return len(release.variant(1, "deployed", **padding(size)).packed) > records.SECRET_LIMIT - 8

    size = bisect_left(range(800_000), True, lo=750_000, key=overflows) - 1
    release.write(1, "deployed", **padding(size - 20_000))
    assert findings(helm_cluster) == {}
    assert len(migrator(helm_cluster).plan().work.snapshot.model_dump_json()) < 100_000
    release.write(1, "deployed", **padding(size))
    assert findings(helm_cluster).keys() == {"helm-record-too-large"}

    helm_cluster.client.delete(release.history()[0].ref)
    assert findings(helm_cluster).keys() == {"helm-no-record"}


def test_a_revision_that_appears_during_the_move_stops_it_before_the_switch(helm_cluster):
    release = Release(helm_cluster)

    def upgrade_meanwhile(event):
        if (event.kind, event.step) == ("checkpoint", "stage"):
            release.write(2, "pending-upgrade")

    with pytest.raises(MigrateError, match="revision 2 appeared during the run"):
        move(helm_cluster, on_failure="stop", on_event=upgrade_meanwhile)

    assert "helm-changed" in findings(helm_cluster)
    assert helm_cluster.leading_namespaces() == [OLD] and not helm_cluster.failure_of_request()
