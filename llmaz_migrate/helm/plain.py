"""A file of manifests or a kustomize folder, wrapped as a chart of one file. Helm never reads that chart."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.overlay import built
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.redaction import without_credentials
from llmaz_migrate.text.plain import dump_json, load_all_plain
from llmaz_migrate.text.reader import explained, read_text

FILE = "manifests.plain"
_MASKED = ("**SOPS**", "KipTT1BTKio=", "++++++++")  # as `flux build` and `argocd app manifests` show a Secret
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def is_plain(reference: str) -> bool:
    folder = Path(reference)
    kustomizes = any((folder / each).is_file() for each in _KUSTOMIZATIONS) and not (folder / "Chart.yaml").exists()
    return kustomizes or reference.lower().endswith((".yaml", ".yml", ".json"))


def as_chart(reference: str) -> dict[str, bytes]:
    """The files of the chart. Its name and version are those of its first Deployment's image."""
    if "://" in reference:
        raise BadInput(f"{without_credentials(reference)} is a URL of manifests.", "Download it, and name the file.")
    objects = list(_objects(built(reference) if os.path.isdir(reference) else read_text(reference), reference))
    if not objects:
        raise BadInput(f"{reference} holds no object.", "Name the manifests of the new version.")
    refs = Counter(map(Ref.of, objects))
    # An object with no namespace may be applied to the namespace of the other.
    twice = [ref for ref, number in refs.items() if number > 1 or (ref.namespace and ref.kind.ref(ref.name) in refs)]
    if twice:
        raise BadInput(f"{reference} has {twice[0]} twice.", "Take one of them out.")
    name, version = product_in(objects)
    files = {"Chart.yaml": {"name": name, "version": version, "appVersion": version}, FILE: objects}
    return {path: dump_json(value).encode() for path, value in files.items()}


def product_in(objects: Iterable[Obj]) -> tuple[str, str]:
    """The name and version in the controller's image. That container is usually named manager."""
    pods = (dig(obj, "spec", "template", "spec") for obj in objects if obj["kind"] == kinds.DEPLOYMENT.name)
    lists = (found for spec in pods if isinstance(found := dig(spec, "containers"), list))
    containers = [each for found in lists for each in found if dig(each, "image")]
    for container in sorted(containers, key=lambda each: each.get("name") != "manager"):
        image = Image.parse(str(container["image"]))
        return image.repository.rpartition("/")[2], image.tag.removeprefix("v") or "0"
    return "manifests", "0"


def _documents(text: str) -> list[Any]:
    """As kubectl does, this parses JSON as JSON, since some of it is not valid YAML."""
    if text.lstrip().startswith("{"):
        with suppress(json.JSONDecodeError):
            text = dump_json(json.loads(text))
    return load_all_plain(text)


def _objects(text: str, source: str) -> Iterator[Obj]:
    with explained(source, text):
        try:
            documents = [each for each in _documents(text) if each is not None]
        except (yaml.reader.ReaderError, RecursionError, ValueError):
            raise BadInput(f"{source} is not valid YAML.", "Check that it is the right file.") from None
    for number, document in enumerate(documents, 1):
        is_list = str(dig(document, "kind")).endswith("List") and isinstance(document.get("items"), list)
        for obj in document["items"] if is_list else [document]:
            named = (dig(obj, "apiVersion"), dig(obj, "kind"), dig(obj, "metadata", "name"))
            namespace = dig(obj, "metadata", "namespace") or "none"
            if not all(each and isinstance(each, str) for each in (*named, namespace)):
                raise BadInput(
                    f"{source}: document {number} is no Kubernetes object with an apiVersion, a kind and a name.",
                    "Name manifests, a kustomize folder or a chart. Values go after -f.",
                )
            if "sops" in obj or any(each in str(obj.get("data")) + str(obj.get("stringData")) for each in _MASKED):
                raise BadInput(
                    f"{source}: {Ref.of(obj)} is encrypted or masked, and would be applied so.",
                    "Take it out, or decrypt it.",
                )
            yield declared(obj) if "uid" in obj["metadata"] else merged(obj, {"status": None})
