"""Settings for what the service answers over HTTP."""

from typing import Annotated

from pydantic import BaseModel, Field


class Serving(BaseModel):
    monitor_host: str = "127.0.0.1"
    monitor_port: Annotated[int, Field(ge=0, le=65_535)] | None = None
