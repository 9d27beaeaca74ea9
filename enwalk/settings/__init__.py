"""Settings: from options, then ENWALK_* variables, then enwalk.toml in the home folder."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    ValidationError,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from enwalk.settings.durations import seconds
from enwalk.settings.fields import Listed, Paired, Upper, between_commas
from enwalk.settings.outside import Outside
from enwalk.settings.serving import Serving
from graphstore.runtime.errors import EnwalkError, UsageError

_Seconds = Annotated[PositiveFloat, Field(allow_inf_nan=False), BeforeValidator(seconds)]
_PATHS = ("_words", "blocklists", "file")
"""The endings of the settings that name files."""


class Settings(Outside, Serving, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ENWALK_", env_ignore_empty=True, extra="forbid", frozen=True)

    home: Path = Path("enwalk-data")
    store: str = "sqlite"
    neo4j_user: str = "neo4j"
    neo4j_password: SecretStr | None = None
    neo4j_database: str | None = None
    neo4j_ca_file: Path | None = None
    batch_events: PositiveInt | None = None

    spam_labels: Annotated[list[str], NoDecode, Listed] = ["spam"]
    erase_deleted: bool = False

    kafka: str | None = None
    kafka_group: str | None = None
    topic_prefix: str = ""
    topics: Annotated[list[str], NoDecode, Listed] = []
    topic_formats: Annotated[dict[str, str], NoDecode, Paired] = {}
    field_maps: dict[str, Annotated[dict[str, str], Paired]] = {}
    field_values: Annotated[dict[str, str], NoDecode, Paired] = {}
    # kafka-python's own settings, behind the prefix.
    kafka_security_protocol: Annotated[Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None, Upper] = None
    kafka_sasl_mechanism: Annotated[str | None, Upper] = None
    kafka_sasl_plain_username: str | None = None
    kafka_sasl_plain_password: SecretStr | None = None
    kafka_ssl_cafile: Path | None = None
    kafka_ssl_certfile: Path | None = None
    kafka_ssl_keyfile: Path | None = None
    kafka_ssl_password: SecretStr | None = None

    retrain: str = "1d"
    retrain_labels: PositiveInt = 200
    retrain_budget: _Seconds = 1_800
    train_time: _Seconds | None = None
    train_memory: Annotated[ByteSize, Field(gt=0)] | None = None
    checkpoint_every: _Seconds = 300
    ray: str | None = None
    target_precision: Annotated[float, Field(gt=0, le=1)] = 0.9
    daily_budget: PositiveInt | None = None
    review_budget: PositiveInt = 50
    alerts_per_hour: PositiveInt = 500
    shadow: bool = False
    allowlist_file: Path | None = None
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
        raise EnwalkError(f"The setting {error.errors()[0]['loc'][0]} is wrong: {_cause(error)}.") from None
    except SettingsError:
        raise EnwalkError("The setting field_maps is wrong: in the environment it must be written in JSON.") from None


def changed(settings: Settings, **options: Any) -> Settings:
    """With a call's own options, checked. One that is None is not given."""
    for name, value in options.items():
        if value is not None:
            try:
                checked: Any = TypeAdapter(Settings.model_fields[name].rebuild_annotation()).validate_python(value)
            except ValidationError as error:
                raise UsageError(
                    f"{name.removeprefix('train_')} is wrong: {_cause(error)}, but it is {value!r}."
                ) from None
            settings = settings.model_copy(update={name: checked})
    return settings


def _cause(error: ValidationError) -> str:
    first = error.errors()[0]
    cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
    return cause.lower().removeprefix("value error, ")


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
        values["blocklists"] = between_commas(values["blocklists"])
    return {name: beside_file(value) if name.endswith(_PATHS) else value for name, value in values.items()}
