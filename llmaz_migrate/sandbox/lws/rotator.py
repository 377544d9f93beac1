"""Keeps the webhook's Secret valid and writes its CA over every caBundle. Each replica does so, leader or not."""

import base64
import datetime as dt
import warnings

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.utils import CryptographyDeprecationWarning

from llmaz_migrate.kube.client import Client
from llmaz_migrate.model.kinds import MUTATING_WEBHOOKS, SECRET, VALIDATING_WEBHOOKS
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.sandbox import lws, pki

_LOOKAHEAD = dt.timedelta(days=90)

warnings.filterwarnings("ignore", "Parsed a serial number", CryptographyDeprecationWarning)  # lws's CA has serial 0


def refresh_certificate(client: Client, namespace: str) -> bool:
    """Renews the certificate if need be. False if the Secret is missing: lws may update it, but not create it."""
    secret = client.get(SECRET.ref(lws.SECRET_NAME, namespace))
    if secret is None:
        return False
    host = f"{lws.SERVICE_NAME}.{namespace}.svc"
    ca, serving = _pair(secret, "ca"), _pair(secret, "tls")
    if not _is_valid(ca, ca):
        ca = pki.authority("lws-ca", serial_zero=True)
    if not _is_valid(serving, ca, host):
        serving = pki.issue(ca, host)
        files = {"ca.crt": ca.certificate, "ca.key": ca.key, "tls.crt": serving.certificate, "tls.key": serving.key}
        data = {name: base64.b64encode(content).decode() for name, content in files.items()}
        client.replace(secret | {"data": secret.get("data", {}) | data})
    return True


def inject_authority(client: Client, namespace: str) -> None:
    """Sets every caBundle, whichever Service the webhooks name. lws sets none on the conversion webhook."""
    secret = client.get(SECRET.ref(lws.SECRET_NAME, namespace)) or {}
    if not (bundle := secret.get("data", {}).get("ca.crt")):
        return
    for ref in (MUTATING_WEBHOOKS.ref(lws.MUTATING_NAME), VALIDATING_WEBHOOKS.ref(lws.VALIDATING_NAME)):
        configuration = client.get(ref) or {}
        targets = [webhook["clientConfig"] for webhook in configuration.get("webhooks", [])]
        # lws compares the bytes, so a second hand-over within 100 s has to wait there.
        if not all(base64.b64decode(each.get("caBundle", "")).startswith(base64.b64decode(bundle)) for each in targets):
            for target in targets:
                target["caBundle"] = bundle
            client.replace(configuration)


def _pair(secret: Obj, name: str) -> pki.KeyPair:
    data = secret.get("data", {})
    return pki.KeyPair(*(base64.b64decode(data.get(f"{name}.{part}", "")) for part in ("crt", "key")))


def _is_valid(pair: pki.KeyPair, ca: pki.KeyPair, host: str = "") -> bool:
    try:
        certificate = x509.load_pem_x509_certificate(pair.certificate)
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(ca.certificate))
        if host:
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            if host not in names.get_values_for_type(x509.DNSName):
                return False
        key = serialization.load_pem_private_key(pair.key, None, unsafe_skip_rsa_key_validation=True)
        return (
            certificate.public_key() == key.public_key()
            and (bool(host) or b"BEGIN RSA PRIVATE KEY" in pair.key)
            and certificate.not_valid_after_utc > dt.datetime.now(dt.UTC) + _LOOKAHEAD
        )
    except (ValueError, TypeError, InvalidSignature, x509.ExtensionNotFound):
        return False
