"""A chart's manifests and notes, rendered with no cluster, even if values that it requires are missing."""

import re
from contextlib import suppress
from dataclasses import replace

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags, notes
from llmaz_migrate.helm.chart import Archive, Chart
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.templates import Rendering, render_offline
from llmaz_migrate.model.redaction import secret_texts, without_texts
from llmaz_migrate.text.plain import load_values

# `default` takes the same arguments as `required`.
_REQUIRED = re.compile(rb'(?<=[({|\s-])required\s+(?:"(?:[^"\\\n]|\\.)*"|`[^`]*`)')
_PLACEHOLDER = b'default "placeholder"'
# `helm template` does not print NOTES.txt, so one more template includes it.
_NOTES_KIND = "ChartNotes"
_NOTES_TEMPLATE = b"""\
{{- $_ := set .Release "IsUpgrade" %(upgrade)s }}{{ $_ := set .Release "IsInstall" (not %(upgrade)s) }}
apiVersion: v1
kind: ChartNotes
metadata: {name: notes}
text: {{ include (print .Template.BasePath "/NOTES.txt") . | toJson }}
{{- $_ := set .Release "IsUpgrade" false }}{{ $_ := set .Release "IsInstall" true }}
"""


def render(helm: Helm, archive: Archive, chart: Chart) -> tuple[Rendering, str, bool]:
    """The rendering, the notes, and whether it needed placeholders."""
    files = archive.chart.files
    try:
        return *_with_notes(helm, files, chart), False
    except BadInput as failure:
        lenient = {path: _REQUIRED.sub(_PLACEHOLDER, text) for path, text in files.items() if "templates/" in path}
        with suppress(BadInput):
            if files | lenient != files:
                return *_with_notes(helm, files | lenient, chart), True
        raise BadInput(failure.cause, "Give the values that it needs with -f FILE or --set KEY=VALUE.") from None


def _with_notes(helm: Helm, files: dict[str, bytes], chart: Chart) -> tuple[Rendering, str]:
    if "templates/NOTES.txt" not in files:
        return render_offline(helm, Archive.of(files), chart), ""

    def rendered(as_upgrade: bytes) -> Rendering:
        added = {"templates/llmaz-migrate-notes.yaml": _NOTES_TEMPLATE % {b"upgrade": as_upgrade}}
        return render_offline(helm, Archive.of(files | added), chart)

    try:
        rendering = rendered(b"true")
    except BadInput:  # some notes fail an upgrade that is not given the release's passwords
        rendering = rendered(b"false")
    text = next((each.obj["text"] for each in rendering.documents if each.obj["kind"] == _NOTES_KIND), "")
    rest = replace(rendering, documents=tuple(each for each in rendering.documents if each.obj["kind"] != _NOTES_KIND))
    given = (*(load_values(each) or {} for each in chart.values), dict(flags.values_set(chart.flags)))
    secrets = secret_texts([*(each.obj for each in rest.documents), *(each.obj for each in rest.hooks)], given)
    return rest, notes.shown(Record({"info": {"notes": without_texts(text, secrets)}}))
