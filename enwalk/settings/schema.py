"""Defines every setting, with its type and its default. A new one needs a line here, and one in docs/reference.md."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from enwalk.settings.parsing import parse_list, parse_pairs, parse_seconds

_AS_LIST = BeforeValidator(parse_list)
_AS_PAIRS = BeforeValidator(parse_pairs)
_UPPER = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
Seconds = Annotated[PositiveFloat, Field(allow_inf_nan=False), BeforeValidator(parse_seconds)]
Days = Annotated[float, Field(gt=0, le=36_500)]
Port = Annotated[int, Field(ge=0, le=65_535)]
Rate = Annotated[float, Field(ge=0.01, allow_inf_nan=False)]


class Settings(BaseSettings):
    """Holds the settings of one home. docs/reference.md explains each."""

    model_config = SettingsConfigDict(env_prefix="ENWALK_", env_ignore_empty=True, extra="forbid", frozen=True)

    # The store
    home: Path = Path("enwalk-data")
    store: str = "sqlite"
    neo4j_user: str = "neo4j"
    neo4j_password: SecretStr | None = None
    neo4j_database: str | None = None
    neo4j_ca_file: Path | None = None
    batch_events: PositiveInt | None = None

    # Formats
    spam_labels: Annotated[list[str], NoDecode, _AS_LIST] = ["spam"]
    erase_deleted: bool = False
    topic_formats: Annotated[dict[str, str], NoDecode, _AS_PAIRS] = {}
    field_maps: dict[str, Annotated[dict[str, str], _AS_PAIRS]] = {}
    field_values: Annotated[dict[str, str], NoDecode, _AS_PAIRS] = {}

    # Kafka. From kafka_security_protocol on, these are kafka-python's own settings behind a prefix.
    kafka: str | None = None
    kafka_group: str | None = None
    topic_prefix: str = ""
    topics: Annotated[list[str], NoDecode, _AS_LIST] = []
    kafka_security_protocol: Annotated[Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None, _UPPER] = None
    kafka_sasl_mechanism: Annotated[str | None, _UPPER] = None
    kafka_sasl_plain_username: str | None = None
    kafka_sasl_plain_password: SecretStr | None = None
    kafka_ssl_cafile: Path | None = None
    kafka_ssl_certfile: Path | None = None
    kafka_ssl_keyfile: Path | None = None
    kafka_ssl_password: SecretStr | None = None

    # Word lists, blocklists and reputation services
    promotional_words: Path | None = None
    adult_words: Path | None = None
    violent_words: Path | None = None
    blocklists: Annotated[list[Path], NoDecode, _AS_LIST] = []
    uribl: bool = False
    uribl_zone: str = "multi.uribl.com"
    uribl_resolver: str | None = None
    uribl_per_minute: Rate = 60
    safe_browsing_key: SecretStr | None = None
    safe_browsing_url: str = "https://safebrowsing.googleapis.com"
    safe_browsing_per_minute: Rate = 6

    # Live streams
    jetstream_url: str | None = None
    bluesky_url: str | None = None
    mastodon_url: str | None = None
    mastodon_token: SecretStr | None = None
    mastodon_stream: Literal["public", "public:local", "public:remote"] = "public"

    # Training
    weights: Annotated[tuple[float, float, float, float], NoDecode, _AS_LIST] = (1, 1, 1, 1)
    retrain: str = "1d"
    retrain_labels: PositiveInt = 200
    retrain_budget: Seconds = 1_800
    train_time: Seconds | None = None
    train_memory: Annotated[ByteSize, Field(gt=0)] | None = None
    checkpoint_every: Seconds = 300
    ray: str | None = None

    # Alerts and their sinks
    target_precision: Annotated[float, Field(gt=0, le=1)] = 0.9
    daily_budget: PositiveInt | None = None
    review_budget: PositiveInt = 50
    alerts_per_hour: PositiveInt = 500
    shadow: bool = False
    allowlist_file: Path | None = None
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    slack_url: SecretStr | None = None
    ozone_url: str | None = None
    ozone_password: SecretStr | None = None
    ozone_did: str | None = None
    mastodon_reports: bool = False

    # The console and monitoring
    monitor_host: str = "127.0.0.1"
    monitor_port: Port | None = None
    web_host: str = "127.0.0.1"
    web_port: Port | None = None
    web_url: str | None = None
    web_names: Annotated[list[str], NoDecode, _AS_LIST] = []
    spot_checks: Annotated[int, Field(ge=0, le=100)] = 5

    # Retention. A collection of records names the setting that applies to it.
    keep_text_days: Days | None = None
    keep_rejects_days: Days | None = None
    keep_alerts_days: Days | None = None
    keep_scores_days: Days | None = None

    @classmethod
    def defaults(cls, home: Path) -> Self:
        """Return the default settings for a home, whatever the environment says."""
        return cls.model_construct(home=home)

    @property
    def models_folder(self) -> Path:
        """The folder that holds the versions of the model."""
        return self.home / "models"
