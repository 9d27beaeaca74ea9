"""Lists the places that alerts go to. To add one, write a `Sink`, and list the function that makes it in SINKS."""

from enwalk.alerting.sinks import kafka, mastodon, ozone, webhooks
from enwalk.alerting.sinks.base import Sink
from enwalk.settings import Settings

SINKS = (
    kafka.from_settings,
    webhooks.webhook_from_settings,
    webhooks.slack_from_settings,
    ozone.from_settings,
    mastodon.from_settings,
)
"""Each takes the settings, and returns its sink, or None if they do not turn it on."""


def configured(settings: Settings) -> list[Sink]:
    """Return the sinks that the settings turn on."""
    return [sink for make in SINKS if (sink := make(settings))]
