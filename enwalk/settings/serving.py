"""Settings for what the service answers over HTTP, and for how long it keeps things."""

from typing import Annotated

from pydantic import BaseModel, Field
from pydantic_settings import NoDecode

from enwalk.settings.fields import Listed

Port = Annotated[int, Field(ge=0, le=65_535)]
Days = Annotated[float, Field(gt=0, le=36_500)]


class Serving(BaseModel):
    monitor_host: str = "127.0.0.1"
    monitor_port: Port | None = None

    web_host: str = "127.0.0.1"
    web_port: Port | None = None
    web_url: str | None = None
    web_names: Annotated[list[str], NoDecode, Listed] = []
    spot_checks: Annotated[int, Field(ge=0, le=100)] = 5

    keep_text_days: Days | None = None
    keep_rejects_days: Days | None = None
    keep_alerts_days: Days | None = None
    keep_scores_days: Days | None = None
