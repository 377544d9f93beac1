"""The model operator: it defaults and converts Widgets, serves an empty API of its own, and notes when it leads.

--lease-namespace=NS   where it elects, by default beside the pod
--old-client=true      it goes by its own lease duration and not the Lease's, as client-go did before 0.27
--elect=false          every replica acts
--serve=leader         only the leader listens
--rotate=true          every replica writes its Secret's CA over a caBundle that lacks it
--rotate=exactly       and over one that has other bytes, as cert-controller does
--port=N, --path=PATH  where it defaults Widgets
--convert=false        it has no conversion webhook
--needs=VERSION        it exits unless Widgets are served in that version
--exit=true            it exits at once
--sign=true            its Secret is a CA, with which it signs a certificate in memory
"""

import base64
import json
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind
from llmaz_migrate.sandbox import pki
from llmaz_migrate.sandbox.lws.election import Election, Term, Timings, record_term
from llmaz_migrate.sandbox.node.container import flag
from llmaz_migrate.sandbox.node.https import https
from tests.support import widgets

_signed = cache(pki.issue)


class OldElection(Election):
    def _is_valid(self):
        return time.monotonic() < self._seen_at + self._timings.duration


def run(container):
    def option(name, default):
        return flag(container.spec, name, default)

    def certificate():
        files = container.mounted(widgets.MOUNT)
        pair = pki.KeyPair(files.get("tls.crt", b""), files.get("tls.key", b""))
        return _signed(pair, f"{widgets.SERVICE}.{container.namespace}.svc") if option("sign", "") else pair

    def listen():
        default = partial(_default, container.name)
        routes = dict.fromkeys(option("path", "/default").split(","), default) | {
            f"/apis/{widgets.REPORTS}": _discovery
        }
        routes |= {"/convert": _convert} if option("convert", "true") == "true" else {}
        container.ports[int(option("port", "8443"))] = https(container.folder, certificate, routes)

    needed = Kind(f"{widgets.WIDGET.group}/{option('needs', 'v1')}", widgets.WIDGET.name)
    if option("exit", "") or (option("needs", "") and not container.client.fork().serves(needed)):
        container.log.append(f'error: no matches for kind "Widget" in version "{needed.api_version}"')
        return 1
    if option("serve", "always") == "always":
        listen()
    if (rotate := option("rotate", "false")) != "false":
        threading.Thread(target=_inject, args=(container, rotate == "exactly"), daemon=True).start()
    lease = kinds.LEASE.ref(option("lease-name", widgets.LEASE), option("lease-namespace", container.namespace))
    kind = OldElection if option("old-client", "") else Election
    host = container.pod["spec"]["nodeName"] if container.pod["spec"].get("hostNetwork") else container.name
    election = kind(container.client, lease, host, Timings.of(container.spec), container.stopping)
    elects = option("elect", "true") == "true"
    if elects and not election.acquire():
        return 0
    if not container.ports:
        listen()
    term = Term(container.namespace, election.identity.replace(host, container.name), time.monotonic())
    record_term(container.host.folder, term)
    if elects:
        election.renew_until_lost()
    else:
        container.stopping.wait()
    record_term(container.host.folder, replace(term, ended=time.monotonic()))
    return int(not container.stopping.is_set())


def _default(pod, review):
    if not (request := review.get("request")):  # kubectl sends it in chunks, which the model does not read
        return {}
    if request["kind"]["kind"] == widgets.WIDGET.name:
        patch = json.dumps([{"op": "add", "path": "/spec/defaulted", "value": pod}])
        response = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
    else:
        response = {"allowed": False, "status": {"code": 400, "message": "not a Widget"}}
    return {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response | {"uid": request["uid"]}}


def _convert(review):
    if not (request := review.get("request")):  # kubectl sends it in chunks, which the model does not read
        return {}
    version = request["desiredAPIVersion"]
    converted = [obj | {"apiVersion": version, "spec": {"convertedTo": version}} for obj in request["objects"]]
    response = {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": converted}
    return {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}


def _discovery(_request):
    return {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": widgets.REPORTS, "resources": []}


def _inject(container, exactly):
    while not container.stopping.wait(0.5):
        with suppress(MigrateError):
            bundle = base64.b64encode(container.mounted(widgets.MOUNT)["ca.crt"]).decode()
            configuration = container.client.get(kinds.MUTATING_WEBHOOKS.ref(widgets.NAME))
            config = configuration["webhooks"][0]["clientConfig"] if configuration else {"caBundle": bundle}
            has_it = base64.b64decode(config["caBundle"]).startswith(base64.b64decode(bundle))
            if not has_it or (exactly and config["caBundle"] != bundle):
                config["caBundle"] = bundle
                container.client.replace(configuration)
