"""Settings for what lies outside enwalk: lists of words and links, and the places that alerts go to."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, SecretStr
from pydantic_settings import NoDecode

from enwalk.settings.fields import Listed


class Outside(BaseModel):
    promotional_words: Path | None = None
    adult_words: Path | None = None
    violent_words: Path | None = None
    blocklists: Annotated[list[Path], NoDecode, Listed] = []

    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    slack_url: SecretStr | None = None
