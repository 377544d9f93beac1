"""What `helm upgrade` prints on standard output, from the release record.

`helm status` will not do: it leaves out the chart, and Helm 4's lists every object of the release.
"""

import json
from datetime import datetime

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.text.plain import dump_to_show

ROLLED_BACK = "Rollback was a success! Happy Helming!\n"


def as_data(release: Obj, output: str) -> str:
    """For -o json and -o yaml. The release record is the document that Helm prints."""
    if output == "json":
        return json.dumps(release, ensure_ascii=False, separators=(",", ":")) + "\n"
    return dump_to_show(json.loads(json.dumps(release, sort_keys=True)))


def as_table(release: Obj, major: int, *, installed: bool, hide_notes: bool) -> str:
    name, info = release["name"], release["info"]
    news = "does not exist. Installing it now." if installed else "has been upgraded. Happy Helming!"
    lines = [
        f'Release "{name}" {news}',
        f"NAME: {name}",
        f"LAST DEPLOYED: {datetime.fromisoformat(info['last_deployed']).ctime()}",
        f"NAMESPACE: {release['namespace']}",
        f"STATUS: {info['status']}",
        f"REVISION: {release['version']}",
    ]
    if major > 3:
        lines.append(f"DESCRIPTION: {info.get('description', '')}")
    if not any("test" in hook.get("events", ()) for hook in release.get("hooks") or ()):
        lines.append("TEST SUITE: None")
    if info.get("notes") and not hide_notes:
        lines += ["NOTES:", info["notes"].strip()]
    return "\n".join(lines) + "\n"
