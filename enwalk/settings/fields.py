"""Ways of reading a setting's value."""

from pydantic import BeforeValidator


def between_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def paired(value: object) -> object:
    """a=b,c=d as a dictionary."""
    if not isinstance(value, str):
        return value
    pairs = [[side.strip() for side in pair.split("=", 1)] for pair in value.split(",") if pair.strip()]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError("expected pairs such as a=b,c=d")
    return dict(pairs)


Paired = BeforeValidator(paired)
Listed = BeforeValidator(between_commas)
Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
