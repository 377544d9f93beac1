"""A model of cert-manager: a self-signed Issuer gives each Certificate a CA of its own, and the injector overwrites."""

import base64
import threading
from contextlib import suppress

from cryptography import x509

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, annotations_of, dig
from llmaz_migrate.sandbox import pki
from tests.support import widgets

INJECT = "cert-manager.io/inject-ca-from"


def run(container):
    client, due = container.host.client, threading.Event()
    with container.host.waking(due, kinds.SECRET, kinds.MUTATING_WEBHOOKS):
        while not container.stopping.is_set():
            with suppress(MigrateError):
                for certificate in client.list(kinds.CERTIFICATE):
                    _issue(client, certificate)
                for ref in (kinds.MUTATING_WEBHOOKS.ref(widgets.NAME), kinds.CRD.ref(widgets.CRD)):
                    _inject(client, client.get(ref))
            due.wait(0.5)
            due.clear()
    return 0


def _issue(client, certificate):
    namespace, spec = Ref.of(certificate).namespace, certificate["spec"]
    if not client.get(kinds.ISSUER.ref(spec["issuerRef"]["name"], namespace)):
        return
    secret = client.get(kinds.SECRET.ref(spec["secretName"], namespace))
    if _names(secret) != spec["dnsNames"]:
        if not client.get(Ref.of(certificate)):
            return
        authority = pki.authority(f"self-signed in {namespace}")
        pair = pki.issue(authority, *spec["dnsNames"])
        data = encoded({"ca.crt": authority.certificate, "tls.crt": pair.certificate, "tls.key": pair.key})
        if secret:
            client.patch(Ref.of(secret), {"data": data})
        else:
            client.create(kinds.SECRET.new(spec["secretName"], namespace, type="kubernetes.io/tls", data=data))
    if "status" not in certificate:
        client.patch(Ref.of(certificate), {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})


def _names(secret):
    if pem := base64.b64decode(dig(secret, "data", "tls.crt", default="")):
        extension = x509.load_pem_x509_certificate(pem).extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return extension.value.get_values_for_type(x509.DNSName)
    return []


def _inject(client, caller):
    namespace, _, name = annotations_of(caller or {}).get(INJECT, "").partition("/")
    certificate = client.get(kinds.CERTIFICATE.ref(name, namespace)) if name else None
    secret = certificate and client.get(kinds.SECRET.ref(certificate["spec"]["secretName"], namespace))
    if bundle := dig(secret, "data", "ca.crt"):
        config = (dig(caller, "spec", "conversion", "webhook") or caller["webhooks"][0])["clientConfig"]
        if config.get("caBundle") != bundle:
            config["caBundle"] = bundle
            client.replace(caller)


def encoded(files):
    return {name: base64.b64encode(content).decode() for name, content in files.items()}
