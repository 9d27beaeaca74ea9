"""Settings: from options, then ENWALK_* variables, then enwalk.toml in the home folder."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from graphstore.errors import EnwalkError

_PATHS = ("promotional_words", "adult_words", "violent_words", "blocklists")


def _between_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Listed = BeforeValidator(_between_commas)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ENWALK_", env_ignore_empty=True, extra="forbid", frozen=True)

    home: Path = Path("enwalk-data")
    promotional_words: Path | None = None
    adult_words: Path | None = None
    violent_words: Path | None = None
    blocklists: Annotated[list[Path], NoDecode, Listed] = []
    weights: Annotated[tuple[float, float, float, float], NoDecode, Listed] = (1, 1, 1, 1)

    @classmethod
    def defaults(cls, home: Path) -> "Settings":
        """Deaf to the environment."""
        return cls.model_construct(home=home)


def load(**options: Any) -> Settings:
    """An option that is None is not given."""
    options = {name: value for name, value in options.items() if value is not None}
    home = Path(options.pop("home", None) or os.environ.get("ENWALK_HOME") or "enwalk-data").expanduser()
    try:
        return Settings(**{**_from_file(home), **EnvSettingsSource(Settings)(), **options, "home": home})
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise EnwalkError(f"The setting {first['loc'][0]} is wrong: {cause}.") from None


def _from_file(home: Path) -> dict[str, Any]:
    path = home / "enwalk.toml"
    try:
        values = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise EnwalkError(f"{path} cannot be read: {error}.") from error

    def beside_file(value: object) -> object:
        if isinstance(value, list):
            return [beside_file(each) for each in value]
        return home / Path(value).expanduser() if isinstance(value, str) else value

    values = {name.lower().replace("-", "_"): value for name, value in values.items()}
    if "blocklists" in values:
        values["blocklists"] = _between_commas(values["blocklists"])
    return {name: beside_file(value) if name in _PATHS else value for name, value in values.items()}
