"""Defines the sink that files a report in Ozone, where Bluesky's moderators work."""

import re
from base64 import b64encode

import msgspec

from enwalk.alerting.alerts import Alert
from enwalk.alerting.sinks.base import ErrorBody, Sink, comment, log, title
from enwalk.settings import Settings
from graphstore.runtime.errors import UsageError
from ingest.http_client import HttpClient, http_error
from ingest.live.bluesky import DID


class _Event(msgspec.Struct):
    id: int


class OzoneSink(Sink):
    """Reports each alert's account as spam. An alert that is sent twice makes one report, by its external id."""

    name = "ozone"

    def __init__(self, url: str, password: str, did: str) -> None:
        if not re.fullmatch(DID, did):
            raise UsageError("ozone_did must be the DID that the reports come from, such as did:plc:….")
        credentials = b64encode(f"admin:{password}".encode()).decode()
        self._client, self._did = HttpClient("Ozone", url, {"authorization": f"Basic {credentials}"}), did

    def send(self, alert: Alert) -> None:
        """File the report, unless the account is not one of Bluesky's."""
        if not re.fullmatch(DID, alert.account):
            log.warning("Alert %s is not reported to Ozone, since its account is no DID.", alert.id)
            return
        report = {
            "event": {
                "$type": "tools.ozone.moderation.defs#modEventReport",
                "reportType": "com.atproto.moderation.defs#reasonSpam",
                "comment": comment(alert),
            },
            "subject": {"$type": "com.atproto.admin.defs#repoRef", "did": alert.account},
            "createdBy": self._did,
            "modTool": {"name": "enwalk"},
            "externalId": title(alert),
        }
        answer = self._client.call("POST", "/xrpc/tools.ozone.moderation.emitEvent", (400,), json=report)
        if answer.is_success:
            self._client.decode(answer, _Event)
        elif (error := self._client.decode(answer, ErrorBody).error) != "DuplicateExternalId":
            raise http_error(f"Ozone ({error[:60]})", 400)


def from_settings(settings: Settings) -> Sink | None:
    """Return the Ozone sink, if the settings give its address."""
    if not settings.ozone_url:
        return None
    if not settings.ozone_password or not settings.ozone_did:
        raise UsageError(
            "Ozone needs its admin password and a reporter: set ENWALK_OZONE_PASSWORD and ENWALK_OZONE_DID."
        )
    return OzoneSink(settings.ozone_url, settings.ozone_password.get_secret_value(), settings.ozone_did)
