"""The `caBundle` with which the API server calls a side.

One object holds the Service reference, the `caBundle` and the injection annotation, and one patch changes all three.
So an API server that sees the patch late still calls the old side, and with the old CA.
"""

import base64
import warnings
from itertools import pairwise

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.utils import CryptographyDeprecationWarning

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.operators.certificates import part, serving_certificate
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.references import client_configs_for, repointed


def verifies(bundle: str, secret: Obj | None) -> bool:
    """Whether the Secret's certificate chains to a `caBundle`. Names and dates are left to the API server."""
    roots, chain = _certificates(base64.b64decode(bundle)), _certificates(part(secret, "tls.crt"))
    for certificate, issuer in pairwise([*chain, None]):
        if certificate and any(root == certificate or _signed(certificate, root) for root in roots):
            return True
        if not (certificate and issuer and _signed(certificate, issuer)):
            break
    return False


def is_root(bundle: str, secret: Obj) -> bool:
    """Whether the Secret's certificate is itself a CA of the caBundle."""
    own = serving_certificate(secret)
    constraints = (each.value for each in (own.extensions if own else ()))
    is_ca = any(isinstance(each, x509.BasicConstraints) and each.ca for each in constraints)
    return is_ca and own in _certificates(base64.b64decode(bundle))


def bundle_for(secret: Obj | None, bundle: str) -> str:
    """A `caBundle` for the Secret. `bundle` itself if it verifies, or is empty (a public CA, or an unused webhook)."""
    if not bundle or verifies(bundle, secret):
        return bundle
    own = part(secret, "tls.crt")
    self_signed = any(_signed(certificate, certificate) for certificate in _certificates(own)[:1])
    offers = (base64.b64encode(pem).decode() for pem in (part(secret, "ca.crt"), own if self_signed else b""))
    return next((offer for offer in offers if verifies(offer, secret)), bundle)


def switched(obj: Obj, source: Side, target: Side, secret: Obj | None) -> Obj:
    """`obj` with its references changed to `target`, whose pods serve with `secret`."""
    result = repointed(obj, source.services, source.namespace, target.namespace)
    for config in client_configs_for(result, target.namespace, source.services):
        if isinstance(config.get("caBundle"), str):
            config["caBundle"] = bundle_for(secret, config["caBundle"])
    return result


def _certificates(pem: bytes) -> list[x509.Certificate]:
    with warnings.catch_warnings(action="ignore", category=CryptographyDeprecationWarning):  # a serial number of 0
        try:
            return x509.load_pem_x509_certificates(pem)
        except ValueError:
            return []


def _signed(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True
