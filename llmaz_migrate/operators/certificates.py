"""A webhook's serving certificate, with the `caBundle` that verifies it, in its old namespace and in the new one."""

import base64
import ssl
import warnings
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.utils import CryptographyDeprecationWarning
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from llmaz_migrate.model.kinds import SECRET
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.operators.references import client_configs_for, host_in, repointed

CaKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
_CLOCK_SKEW = timedelta(hours=1)
_SHORT_KEYS = {"tls.crt": "cert", "tls.key": "key", "ca.crt": "ca"}  # as kube-webhook-certgen writes them


def _key_in(secret: Obj | None, key: str) -> str:
    data = dig(secret, "data", default={})
    return _SHORT_KEYS.get(key, key) if "cert" in data and "tls.crt" not in data else key


def part(secret: Obj | None, key: str) -> bytes:
    return base64.b64decode(dig(secret, "data", _key_in(secret, key), default=""))


def with_parts(secret: Obj, parts: dict[str, bytes]) -> Obj:
    data = {_key_in(secret, key): base64.b64encode(body).decode() for key, body in parts.items() if body}
    return merged(secret, {"data": data})


def serving_certificate(secret: Obj | None) -> x509.Certificate | None:
    try:
        return x509.load_pem_x509_certificate(part(secret, "tls.crt"))
    except ValueError:
        return None


def dns_names(secret: Obj | None) -> list[str]:
    certificate = serving_certificate(secret)
    extensions = certificate.extensions if certificate else ()
    names = (e.value for e in extensions if isinstance(e.value, x509.SubjectAlternativeName))
    return [name for extension in names for name in extension.get_values_for_type(x509.DNSName)]


def covers(secret: Obj | None, host: str) -> bool:
    return not {host, f"*.{host.partition('.')[2]}"}.isdisjoint(dns_names(secret))


def serving_secret(members: Iterable[Member], hosts: Collection[str]) -> Ref | None:
    secrets = (member for member in members if member.ref.kind == SECRET)
    return next((secret.ref for secret in secrets if any(covers(secret.body, host) for host in hosts)), None)


def has_its_key(secret: Obj) -> bool:
    certificate, key = serving_certificate(secret), _private_key(secret, "tls.key")
    return bool(certificate and key and certificate.public_key() == key.public_key())


def ca_key(secret: Obj) -> CaKey | None:
    """The Secret's `ca.key`, if that is what signed its certificate."""
    certificate, key = serving_certificate(secret), _private_key(secret, "ca.key")
    if not (certificate and isinstance(key, CaKey) and (digest := certificate.signature_hash_algorithm)):
        return None
    signed = certificate.signature, certificate.tbs_certificate_bytes
    try:
        if isinstance(key, rsa.RSAPrivateKey):
            key.public_key().verify(*signed, padding.PKCS1v15(), digest)
        else:
            key.public_key().verify(*signed, ec.ECDSA(digest))
    except InvalidSignature:
        return None
    return key


def _private_key(secret: Obj, name: str) -> PrivateKeyTypes | None:
    try:
        return serialization.load_pem_private_key(part(secret, name), password=None)
    except (ValueError, TypeError):
        return None


def ca_expiry(secret: Obj) -> datetime | None:
    """Read with `ssl`: rotators give their CA the serial number 0, which `cryptography` has deprecated."""
    store = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        store.load_verify_locations(cadata=part(secret, "ca.crt").decode())
    except (ssl.SSLError, ValueError):
        return None
    ends = [ssl.cert_time_to_seconds(str(authority["notAfter"])) for authority in store.get_ca_certs()]
    return datetime.fromtimestamp(max(ends), UTC) if ends else None


def reissued(secret: Obj, old: str, new: str, now: datetime) -> Obj:
    """With a certificate for the new Service names from the same CA. Unchanged without the CA's key."""
    model, authority = serving_certificate(secret), ca_key(secret)
    if not (model and authority) or (expiry := ca_expiry(secret) or model.not_valid_after_utc) <= now:
        return secret
    names = list(dict.fromkeys(host_in(name, old, new) for name in dns_names(secret)))
    key = ec.generate_private_key(ec.SECP256R1())
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, names[0][:64])]))
        .issuer_name(model.issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(expiry)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name) for name in names]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    for extension in model.extensions:
        if isinstance(extension.value, x509.AuthorityKeyIdentifier):
            builder = builder.add_extension(extension.value, critical=False)
    pem, end = serialization.Encoding.PEM, b"-----END CERTIFICATE-----"
    intermediates = part(secret, "tls.crt").partition(end)[2].lstrip()
    files = {
        "tls.crt": builder.sign(authority, hashes.SHA256()).public_bytes(pem) + intermediates,
        "tls.key": key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()),
    }
    return with_parts(secret, files)


def replaced(secret: Obj, supplied: Obj) -> Obj:
    return with_parts(secret, {key: part(supplied, key) for key in ("tls.crt", "tls.key", "ca.crt")})


def unissued(secret: Obj) -> Obj:
    """Empty, for cert-manager to fill. The type kubernetes.io/tls demands these two keys."""
    return secret | {"data": {"tls.crt": "", "tls.key": ""}}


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
    """`obj` with its references changed to `target`, whose pods serve with `secret`.

    One object holds the Service reference, the `caBundle` and the injection annotation, and one patch changes all
    three. So an API server that sees the patch late still calls the old side, and with the old CA.
    """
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
