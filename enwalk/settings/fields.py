"""Ways of reading a setting's value."""

from pydantic import BeforeValidator


def between_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Listed = BeforeValidator(between_commas)
Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
