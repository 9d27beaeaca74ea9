"""Where alerts go: a Kafka topic, a signed webhook, Slack, and reports in Ozone and Mastodon."""

import html
import json
from datetime import UTC, datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import msgspec
from standardwebhooks import Webhook

from enwalk.alerting.alerts import Alert
from enwalk.alerting.delivery import Sink
from enwalk.alerting.sinks.platforms import MastodonSink, OzoneSink
from enwalk.operations import listening
from enwalk.settings import Settings, connections
from graphstore.runtime.errors import HttpError, UsageError
from ingest.http_client import HttpClient

if TYPE_CHECKING:
    from ingest.kafka.admin import Brokers

_JSON = {"content-type": "application/json"}
_SLACK_LONGEST = 3_000
"""Characters in a block. Slack refuses more."""


def configured(settings: Settings) -> list[Sink]:
    sinks: list[Sink] = []
    if settings.kafka:
        sinks.append(KafkaSink(connections.brokers(settings), f"{settings.topic_prefix}alerts"))
    if settings.webhook_url:
        if not settings.webhook_secret:
            raise UsageError(
                "A webhook is always signed: set ENWALK_WEBHOOK_SECRET to whsec_ and 32 random bytes in base64."
            )
        sinks.append(WebhookSink(settings.webhook_url.get_secret_value(), settings.webhook_secret.get_secret_value()))
    if settings.slack_url:
        sinks.append(SlackSink(settings.slack_url.get_secret_value()))
    if settings.ozone_url:
        if not settings.ozone_password or not settings.ozone_did:
            raise UsageError(
                "Ozone needs its admin password and a reporter: set ENWALK_OZONE_PASSWORD and ENWALK_OZONE_DID."
            )
        sinks.append(OzoneSink(settings.ozone_url, settings.ozone_password.get_secret_value(), settings.ozone_did))
    if settings.mastodon_reports:
        sinks.append(MastodonSink(listening.mastodon_server(settings)))
    return sinks


def public(alert: Alert) -> dict[str, Any]:
    """What a receiver is told."""
    told = {
        name: value
        for name, value in msgspec.structs.asdict(alert).items()
        if name not in ("outward", "label", "label_time")
    }
    return told | {"time": datetime.fromtimestamp(alert.time / 1e6, UTC).isoformat().replace("+00:00", "Z")}


class KafkaSink:
    name = "kafka"
    endpoint = None

    def __init__(self, brokers: "Brokers", topic: str) -> None:
        from ingest.kafka.sender import Sender

        self._brokers, self._topic, self._sender, self._exists = brokers, topic, Sender(brokers), False

    def send(self, alert: Alert) -> None:
        from ingest.kafka.admin import KafkaAdmin
        from ingest.kafka.sender import Message

        existed, self._exists = self._exists, False
        if not existed:
            with KafkaAdmin(self._brokers) as cluster:
                cluster.create([self._topic], partitions=1)
        if self._sender.send([Message(self._topic, json.dumps(public(alert)).encode(), alert.account.encode())]):
            raise HttpError(
                f"The topic {self._topic} refuses an alert as too large.", HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            )
        self._exists = True


class WebhookSink:
    """As the Standard Webhooks specification says."""

    name = "webhook"

    def __init__(self, url: str, secret: str) -> None:
        self._api, self.endpoint = HttpClient("The webhook sink", url, _JSON), url
        try:
            self._signer = Webhook(secret)
        except (ValueError, RuntimeError) as error:
            raise UsageError("The webhook's secret must be whsec_ and some random bytes in base64.") from error

    def send(self, alert: Alert) -> None:
        told, now = public(alert), datetime.now(UTC)
        body = json.dumps({"type": "alert.raised", "timestamp": told["time"], "data": told})
        signature = self._signer.sign(alert.id, now, body)
        headers = {
            "webhook-id": alert.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signature,
        }
        self._api.call("POST", content=body, headers=headers)


class SlackSink:
    name = "slack"

    def __init__(self, url: str) -> None:
        self._api, self.endpoint = HttpClient("The slack sink", url, _JSON), url

    def send(self, alert: Alert) -> None:
        who = f"{alert.account} ({alert.handle})" if alert.handle else alert.account
        lines = [
            f"Likely spammer: {who[:300]}, {alert.score:.0%}, {alert.kind}",
            *(f"• {reason}" for reason in alert.reasons),
        ]
        # A plain_text block keeps an id from becoming a mention, a link or markup.
        block = {
            "type": "section",
            "text": {
                "type": "plain_text",
                "text": html.escape("\n".join(lines), quote=False)[:_SLACK_LONGEST],
                "emoji": False,
            },
        }
        self._api.call("POST", content=json.dumps({"text": f"enwalk alert {alert.id}", "blocks": [block]}))
