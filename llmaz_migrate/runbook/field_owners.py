"""The last block for a release that Helm 4 keeps. No rehearsal has it: only a server tracks who owns a field."""

from collections.abc import Iterator

from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.kinds.record_edits import deployed_record
from llmaz_migrate.model.live import Live
from llmaz_migrate.runbook.script import Script


def commands(release: ReleaseMark | None, afterwards: Live, script: Script) -> Iterator[str]:
    record = deployed_record(afterwards, release)
    if not (release and record and record.server_side):
        return
    documents = manifest.parse(record.manifest)
    yield script.call("read_manifest", release.namespace, release.name)
    for ref in script.written:
        if any(document.is_for(ref, release.namespace) for document in documents):
            yield script.call("give_to_helm", ref)
