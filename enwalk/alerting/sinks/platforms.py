"""Sinks that file a report where a platform's moderators already work. An alert that is sent twice makes one report."""

import logging
import re
from base64 import b64encode

from msgspec import Struct

from enwalk.alerting.alerts import Alert
from graphstore.runtime.errors import UsageError
from ingest.formats.mastodon import account_id
from ingest.http_client import HttpClient, http_error
from ingest.live.bluesky import DID

log = logging.getLogger("enwalk.alerts")

_LONGEST_COMMENT = 1_000


class _Error(Struct):
    error: str


class _Event(Struct):
    id: int


class _Account(Struct):
    id: str
    acct: str
    url: str | None = None


class _Report(Struct):
    id: str
    comment: str | None = None


class OzoneSink:
    name = "ozone"
    endpoint = None

    def __init__(self, url: str, password: str, did: str) -> None:
        if not re.fullmatch(DID, did):
            raise UsageError("ozone_did must be the DID that the reports come from, such as did:plc:….")
        credentials = b64encode(f"admin:{password}".encode()).decode()
        self._api, self._did = HttpClient("Ozone", url, {"authorization": f"Basic {credentials}"}), did

    def send(self, alert: Alert) -> None:
        if not re.fullmatch(DID, alert.account):
            log.warning("Alert %s is not reported to Ozone, since its account is no DID.", alert.id)
            return
        report = {
            "event": {
                "$type": "tools.ozone.moderation.defs#modEventReport",
                "reportType": "com.atproto.moderation.defs#reasonSpam",
                "comment": _comment(alert),
            },
            "subject": {"$type": "com.atproto.admin.defs#repoRef", "did": alert.account},
            "createdBy": self._did,
            "modTool": {"name": "enwalk"},
            "externalId": _title(alert),
        }
        answer = self._api.call("POST", "/xrpc/tools.ozone.moderation.emitEvent", (400,), json=report)
        if answer.is_success:
            self._api.decode(answer, _Event)
        elif (error := self._api.decode(answer, _Error).error) != "DuplicateExternalId":
            raise http_error(f"Ozone ({error[:60]})", 400)


class MastodonSink:
    name = "mastodon"
    endpoint = None

    def __init__(self, server: HttpClient) -> None:
        self._api = server

    def send(self, alert: Alert) -> None:
        """Mastodon takes no key for a report, so the account's reports are first searched for this alert's."""
        if (target := self._find(alert.account)) is None:
            log.warning("Alert %s is not reported, since %s does not know its account.", alert.id, self._api.name)
            return
        for resolved in ({}, {"resolved": "true"}):
            wanted = {"target_account_id": target, "limit": "200", **resolved}
            reports = self._api.decode(self._api.call("GET", "/api/v1/admin/reports", params=wanted), list[_Report])
            if any((report.comment or "").startswith(f"{_title(alert)}:") for report in reports):
                return
        report = {"account_id": target, "category": "spam", "comment": _comment(alert), "forward": False}
        self._api.decode(self._api.call("POST", "/api/v1/reports", json=report), _Report)

    def _find(self, account: str) -> str | None:
        """The server's id. It may know its own accounts under another domain than that of their pages."""
        for acct in (account, account.partition("@")[0]) if "@" in account else ():
            answer = self._api.call("GET", "/api/v1/accounts/lookup", (404, 410), params={"acct": acct})
            if not answer.is_success:
                self._api.decode(answer, _Error)  # any other 404 is a wrong address, and must not drop the alert
            elif account_id((found := self._api.decode(answer, _Account)).acct, found.url) == account:
                return found.id
        return None


def _title(alert: Alert) -> str:
    return f"enwalk alert {alert.id}"


def _comment(alert: Alert) -> str:
    lines = [
        f"{_title(alert)}: likely spammer (score {alert.score:.2f}, {alert.kind})",
        *(f"• {reason}" for reason in alert.reasons),
    ]
    return "\n".join(lines)[:_LONGEST_COMMENT]
