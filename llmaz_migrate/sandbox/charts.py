"""Two versions of a chart for the model of lws, for `demo`."""

from pathlib import Path

import yaml

from llmaz_migrate.model import kinds
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.sandbox import install

RELEASE = "lws-model"
# With no flag it elects at the real pace. The real lws too is Ready before it serves.
_FLAGS = ["--model-serve-delay=2s"]


def write(folder: Path, version: str) -> Path:
    chart = folder / f"{RELEASE}-{version}"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": RELEASE, "version": version}))
    objects = [obj for obj in install.objects_in("lws.yaml") if obj["kind"] != kinds.NAMESPACE.name]
    for deployment in (obj for obj in objects if obj["kind"] == kinds.DEPLOYMENT.name):
        template_of(deployment)["spec"]["containers"][0].update(
            image=f"example.com/model-of-lws:{version}", args=_FLAGS
        )
    (chart / "templates/all.yaml").write_text(yaml.safe_dump_all(objects))
    return chart
