"""Labels and annotations that the tool reads or writes."""

PREFIX = "llmaz-migrate.io"
CREATED_BY_RUN = f"{PREFIX}/run"
PROBE = f"{PREFIX}/probe"
PINNED = f"{PREFIX}/serving"
FORMER_HOLDER = f"{PREFIX}/former-holder"
RETRIED = f"{PREFIX}/retried"
MANAGED_BY = "app.kubernetes.io/managed-by"
FIELD_MANAGER = "llmaz-migrate"

KEEP = {"helm.sh/resource-policy": "keep"}
KEEP_PATCH = {"metadata": {"annotations": KEEP}}
RECORD_PREFIX = "sh.helm.release.v1."
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
