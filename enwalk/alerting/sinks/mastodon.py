"""Defines the sink that files a report on a Mastodon server, where its moderators work."""

import msgspec

from enwalk.alerting.alerts import Alert
from enwalk.alerting.sinks.base import ErrorBody, Sink, comment, log, title
from enwalk.settings import Settings
from graphstore.runtime.errors import UsageError
from ingest.formats.mastodon import account_id
from ingest.http_client import HttpClient
from ingest.live import mastodon


class _Account(msgspec.Struct):
    id: str
    acct: str
    url: str | None = None


class _Report(msgspec.Struct):
    id: str
    comment: str | None = None


class MastodonSink(Sink):
    """Reports each alert's account as spam. An alert that is sent twice makes one report."""

    name = "mastodon"

    def __init__(self, client: HttpClient) -> None:
        self._client = client

    def send(self, alert: Alert) -> None:
        """File the report. Mastodon takes no idempotency key, so the account's reports are first searched for it."""
        client = self._client
        if (target := self._server_id(alert.account)) is None:
            log.warning("Alert %s is not reported, since %s does not know its account.", alert.id, client.name)
            return
        for resolved in ({}, {"resolved": "true"}):
            query = {"target_account_id": target, "limit": "200", **resolved}
            reports = client.decode(client.call("GET", "/api/v1/admin/reports", params=query), list[_Report])
            if any((report.comment or "").startswith(f"{title(alert)}:") for report in reports):
                return
        report = {"account_id": target, "category": "spam", "comment": comment(alert), "forward": False}
        client.decode(client.call("POST", "/api/v1/reports", json=report), _Report)

    def _server_id(self, account: str) -> str | None:
        """Return the server's id of an account. It may know its own under another domain than that of their pages."""
        for acct in (account, account.partition("@")[0]) if "@" in account else ():
            answer = self._client.call("GET", "/api/v1/accounts/lookup", (404, 410), params={"acct": acct})
            if not answer.is_success:
                self._client.decode(answer, ErrorBody)  # Any other 404 is a wrong address, and must not drop the alert.
            elif account_id((found := self._client.decode(answer, _Account)).acct, found.url) == account:
                return found.id
        return None


def server_client(settings: Settings) -> HttpClient:
    """Return a client for the Mastodon server that the settings name."""
    if not settings.mastodon_url or not settings.mastodon_token:
        raise UsageError(
            "Mastodon needs an address and a user's token: set ENWALK_MASTODON_URL and ENWALK_MASTODON_TOKEN."
        )
    return mastodon.api_client(settings.mastodon_url, settings.mastodon_token.get_secret_value())


def from_settings(settings: Settings) -> Sink | None:
    """Return the Mastodon sink, if the settings ask for reports."""
    return MastodonSink(server_client(settings)) if settings.mastodon_reports else None
