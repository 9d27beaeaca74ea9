"""Settings for what lies outside enwalk: lists of words and links, live platforms, and the places that alerts go to."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, SecretStr
from pydantic_settings import NoDecode

from enwalk.settings.fields import Listed

_Rate = Annotated[float, Field(ge=0.01, allow_inf_nan=False)]


class Outside(BaseModel):
    promotional_words: Path | None = None
    adult_words: Path | None = None
    violent_words: Path | None = None
    blocklists: Annotated[list[Path], NoDecode, Listed] = []

    uribl: bool = False
    uribl_zone: str = "multi.uribl.com"
    uribl_resolver: str | None = None
    uribl_per_minute: _Rate = 60
    safe_browsing_key: SecretStr | None = None
    safe_browsing_url: str = "https://safebrowsing.googleapis.com"
    safe_browsing_per_minute: _Rate = 6

    jetstream_url: str | None = None
    bluesky_url: str | None = None
    mastodon_url: str | None = None
    mastodon_token: SecretStr | None = None
    mastodon_stream: Literal["public", "public:local", "public:remote"] = "public"

    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    slack_url: SecretStr | None = None
    ozone_url: str | None = None
    ozone_password: SecretStr | None = None
    ozone_did: str | None = None
    mastodon_reports: bool = False
