import pytest

from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.model.redaction import is_sensitive, redacted


@pytest.mark.parametrize(
    "url",
    [
        "redis://:SESAME@redis:6379/0",
        "https://ghp_SESAME@example.com/a",
        "postgresql://u:SES/AME@db/x",
        "postgresql://u:p@SESAME@db/x",
    ],
)
def test_a_password_in_a_url_is_hidden_however_it_is_written(url):
    assert redacted(url) == f"{url.partition('://')[0]}://(hidden)@{url.rpartition('@')[2]}"


@pytest.mark.parametrize(
    "url", ["oci://host:5000/llmaz@sha256:ab", "https://host:8443/a/b@v1", "oci://host/a:1@sha256:ab"]
)
def test_a_port_or_a_digest_is_no_password(url):
    assert redacted(url) == Chart(reference=url, version="").shown == url


def test_a_chart_is_shown_and_saved_without_its_signature():
    chart = Chart(reference="https://u:p@host/llmaz.tgz?X-Amz-Signature=SESAME&private_token=SESAME", version="")
    assert chart.shown == "https://host/llmaz.tgz"


def test_names_of_secrets():
    secret = ["encryptionKey", "licenseKey", "DB_PWD", "PASSPHRASE", "WEBHOOK_URL", "salt", "db.password", "HF_TOKEN"]
    assert [name for name in (*secret, "topologyKey", "key", "monkey", "basalt") if is_sensitive(name)] == secret
