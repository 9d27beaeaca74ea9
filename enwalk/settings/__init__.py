"""Loads the settings: from options, then from ENWALK_* variables, then from enwalk.toml in the home folder."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_settings import EnvSettingsSource, SettingsError

from enwalk.settings.parsing import parse_list
from enwalk.settings.schema import Settings as Settings
from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.keywords import suggestion

_PATH_ENDINGS = ("_words", "blocklists", "file")
"""The settings that name files end in one of these."""


def load(**options: Any) -> Settings:
    """Return the checked settings. An option that is None counts as not given."""
    options = {name: value for name, value in options.items() if value is not None}
    home = Path(options.pop("home", None) or os.environ.get("ENWALK_HOME") or "enwalk-data").expanduser()
    try:
        return Settings(**{**_from_file(home), **EnvSettingsSource(Settings)(), **options, "home": home})
    except ValidationError as error:
        raise EnwalkError(f"The setting {error.errors()[0]['loc'][0]} is wrong: {_cause(error)}.") from None
    except SettingsError:
        raise EnwalkError("The setting field_maps is wrong: in the environment it must be written in JSON.") from None


def overridden(settings: Settings, **options: Any) -> Settings:
    """Return the settings with one call's own options, checked. An option that is None counts as not given."""
    for name, value in options.items():
        if value is not None:
            try:
                checked: Any = TypeAdapter(Settings.model_fields[name].rebuild_annotation()).validate_python(value)
            except ValidationError as error:
                keyword = name.removeprefix("train_")
                raise UsageError(f"{keyword} is wrong: {_cause(error)}, but it is {value!r}.") from None
            settings = settings.model_copy(update={name: checked})
    return settings


def _cause(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "extra_forbidden":
        return f"there is no such setting{suggestion(str(first['loc'][0]), Settings.model_fields)}"
    return first["msg"].lower().removeprefix("value error, ")


def _from_file(home: Path) -> dict[str, Any]:
    """Read the home's enwalk.toml, if it has one. Paths in it start from the home folder."""
    path = home / "enwalk.toml"
    try:
        values = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise EnwalkError(f"{path} cannot be read: {error}.") from error

    def from_home(value: object) -> object:
        if isinstance(value, list):
            return [from_home(each) for each in value]
        return home / Path(value).expanduser() if isinstance(value, str) else value

    values = {name.lower().replace("-", "_"): value for name, value in values.items()}
    if "blocklists" in values:
        values["blocklists"] = parse_list(values["blocklists"])
    return {name: from_home(value) if name.endswith(_PATH_ENDINGS) else value for name, value in values.items()}
