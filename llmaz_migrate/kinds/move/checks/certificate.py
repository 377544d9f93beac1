"""Whether the new pods can get a certificate that the API server will trust."""

from datetime import timedelta

from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.kinds.move.choices import Choices
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.objects import Ref, dig
from llmaz_migrate.model.words import some
from llmaz_migrate.operators import certificates
from llmaz_migrate.operators.cert_manager import issuer_of
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.operators.references import WebhookEndpoint, client_configs, client_configs_for, injected_from

_ROTATOR_LOOKAHEAD = timedelta(days=91)  # rotators renew with 90 days left, and a run may be paused for one


def check(subject: Subject) -> Findings:
    old, new = subject.snapshot.original, subject.snapshot.moved
    called = [webhook for webhook in old.webhooks(subject.live) if webhook.verified]
    secret, copy = old.member(old.certificate), new.member(new.certificate)
    yield from _issuers(subject)
    yield from _shared_injection(subject)
    if not called or (not secret and _has_own_ca(new, called)):
        return
    hosts = {webhook.host(old.namespace) for webhook in called}
    if not (secret and copy and all(certificates.covers(secret.body, host) for host in hosts)):
        yield error(
            "certificate-unknown",
            f"No single Secret in {old.namespace} holds a certificate for {some(sorted(hosts))}. Pods that generate "
            "their own would overwrite caBundle with a new CA while the old pods still serve.",
            "Give the operator its certificate in a Secret. Or accept refused requests: "
            "--strategy recreate --skip-check certificate-unknown",
        )
        return
    with_ca = (each for each in called if each.ca_bundle)
    if untrusting := [each.source for each in with_ca if not certificates.verifies(each.ca_bundle, secret.body)]:
        yield error(
            "ca-mismatch",
            f"Already broken: the caBundle of {some(dict.fromkeys(untrusting))} does not verify {secret.ref}.",
            "Fix that first. Restarting the pods makes a certificate rotator inject its CA again.",
        )
    signs = certificates.ca_key(secret.body) is not None
    if Choices.of(subject.parameters).certificate and (secret.issued or signs):
        yield error(
            "certificate-unusable",
            f"{secret.ref} is managed by cert-manager or holds its CA's key, so the copy is issued its own.",
            "Leave out --set certificate-secret.",
        )
    elif signs and not secret.issued:
        yield from _lifetime(subject, secret)
    elif not secret.issued:
        yield from _static(subject, secret, copy, called)


def _has_own_ca(side: Side, called: list[WebhookEndpoint]) -> bool:
    """Pods that sign their own certificate with a CA from a Secret sign the copy's with the same one."""
    secrets = [member.body for member in side.of_kind(kinds.SECRET) if certificates.has_its_key(member.body)]
    return all(any(certificates.is_root(webhook.ca_bundle, secret) for secret in secrets) for webhook in called)


def _lifetime(subject: Subject, secret: Member) -> Findings:
    expiry, deployment = certificates.ca_expiry(secret.body), subject.snapshot.original.deployment
    if expiry and expiry < subject.live.now() + _ROTATOR_LOOKAHEAD:
        yield error(
            "ca-expiring",
            f"The CA in {secret.ref} expires on {expiry:%Y-%m-%d}. With under 90 days left, a starting pod creates a "
            "new one, and the two copies would overwrite each other's caBundle.",
            f"Have it renewed first: kubectl --namespace {deployment.namespace} rollout restart "
            f"deployment/{deployment.name}. If the operator does not rotate it, add --skip-check ca-expiring.",
        )


def _static(subject: Subject, secret: Member, copy: Member, called: list[WebhookEndpoint]) -> Findings:
    new = subject.snapshot.moved.namespace
    hosts = sorted({webhook.host(new) for webhook in called})
    covered = all(certificates.covers(copy.body, host) for host in hosts)
    supplied = Choices.of(subject.parameters).certificate
    if not supplied:
        if not covered:
            yield error(
                "ca-key-missing",
                f"{secret.ref} is not valid for {some(hosts)}, and has no ca.key to sign a new certificate with.",
                "Put a certificate for that name in another Secret (tls.crt, tls.key, and ca.crt if the CA is "
                "another), and add --set certificate-secret=NAMESPACE/NAME.",
            )
        return
    certificate = certificates.serving_certificate(copy.body)
    bundles = [certificates.bundle_for(copy.body, webhook.ca_bundle) for webhook in called if webhook.ca_bundle]
    demands = {
        f"is not valid for {some(hosts)}": covered,
        "has a tls.key that is not its certificate's": certificates.has_its_key(copy.body),
        "has expired": certificate and certificate.not_valid_after_utc > subject.live.now(),
        "is signed by neither the trusted CA nor its own ca.crt": all(
            certificates.verifies(b, copy.body) for b in bundles
        ),
    }
    if flaw := next((flaw for flaw, met in demands.items() if not met), None):
        yield error("certificate-unusable", f"The {supplied} {flaw}.", "Correct that Secret.")


def _issuers(subject: Subject) -> Findings:
    for member in subject.snapshot.original.of_kind(kinds.CERTIFICATE):
        named = member.body["spec"]["issuerRef"]
        namespaced = (crd["spec"] for crd in subject.live.find(kinds.CRD) if crd["spec"]["scope"] == "Namespaced")
        kind = named.get("group"), named.get("kind")
        if not issuer_of(member.body) and any((crd["group"], dig(crd, "names", "kind")) == kind for crd in namespaced):
            yield error(
                "issuer-unknown",
                f"{member.ref} is signed by the {named['kind']} {named['name']}, which this tool cannot copy.",
                f"Create it in {subject.snapshot.moved.namespace}, and add --skip-check issuer-unknown.",
            )


def _shared_injection(subject: Subject) -> Findings:
    side = subject.snapshot.original
    for config in side.webhook_configs(subject.live):
        mixed = len(client_configs_for(config, side.namespace, side.services)) < len(client_configs(config))
        if mixed and injected_from(config, side.namespace):
            yield error(
                "shared-injection",
                f"{Ref.of(config)} calls another server too, and cert-manager gives all its webhooks one CA.",
                "Give the other server's webhooks a configuration of their own.",
            )
