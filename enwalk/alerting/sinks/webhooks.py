"""Defines the sinks that post alerts to an address: a signed webhook, and Slack."""

import html
import json
from datetime import UTC, datetime

from standardwebhooks import Webhook

from enwalk.alerting.alerts import Alert
from enwalk.alerting.sinks.base import Sink, payload, title
from enwalk.settings import Settings
from graphstore.runtime.errors import UsageError
from ingest.http_client import HttpClient

_JSON = {"content-type": "application/json"}
_MAX_SLACK_TEXT = 3_000
"""Slack refuses a block with more characters."""


class WebhookSink(Sink):
    """Posts each alert as JSON, signed as the Standard Webhooks specification says."""

    name = "webhook"

    def __init__(self, url: str, secret: str) -> None:
        self._client, self.endpoint = HttpClient("The webhook sink", url, _JSON), url
        try:
            self._signer = Webhook(secret)
        except (ValueError, RuntimeError) as error:
            raise UsageError("The webhook's secret must be whsec_ and some random bytes in base64.") from error

    def send(self, alert: Alert) -> None:
        """Sign the alert and post it."""
        data, now = payload(alert), datetime.now(UTC)
        body = json.dumps({"type": "alert.raised", "timestamp": data["time"], "data": data})
        headers = {
            "webhook-id": alert.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(alert.id, now, body),
        }
        self._client.call("POST", content=body, headers=headers)


class SlackSink(Sink):
    """Posts each alert to a Slack channel's incoming webhook."""

    name = "slack"

    def __init__(self, url: str) -> None:
        self._client, self.endpoint = HttpClient("The slack sink", url, _JSON), url

    def send(self, alert: Alert) -> None:
        """Post the alert as a plain_text block, which keeps an id from becoming a mention, a link or markup."""
        who = f"{alert.account} ({alert.handle})" if alert.handle else alert.account
        text = "\n• ".join([f"Likely spammer: {who[:300]}, {alert.score:.0%}, {alert.kind}", *alert.reasons])
        escaped = html.escape(text, quote=False)[:_MAX_SLACK_TEXT]
        block = {"type": "section", "text": {"type": "plain_text", "text": escaped, "emoji": False}}
        self._client.call("POST", content=json.dumps({"text": title(alert), "blocks": [block]}))


def webhook_from_settings(settings: Settings) -> Sink | None:
    """Return the webhook sink, if the settings give its address."""
    if not settings.webhook_url:
        return None
    if not settings.webhook_secret:
        raise UsageError(
            "A webhook is always signed: set ENWALK_WEBHOOK_SECRET to whsec_ and 32 random bytes in base64."
        )
    return WebhookSink(settings.webhook_url.get_secret_value(), settings.webhook_secret.get_secret_value())


def slack_from_settings(settings: Settings) -> Sink | None:
    """Return the Slack sink, if the settings give its address."""
    return SlackSink(settings.slack_url.get_secret_value()) if settings.slack_url else None
