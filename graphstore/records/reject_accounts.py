"""Finds the accounts that a rejected event names, so that an erasure can discard it and spare the others.

A reject may be in any format, and may be cut short, so it is taken apart into named fields as far as that is possible.
In a field that names accounts, any value is an id. Elsewhere a small number is far more likely to be a count or a
post's id. What another account wrote in a post is that account's own, and is not searched.
"""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest

from graphstore.batch import Reject
from graphstore.records.tombstones import distinctive_words

Field = tuple[str, str]
"""A field's name, in lower case and without punctuation, and its value."""

_ACCOUNT_FIELD = re.compile(
    r"(account|user|author|actor|owner|target|follower|followed|followee|subject|from|to|src|dst|did|acct|replyto)"
    r"s?(user|account)?(id|ids|idstr)?|uid|ids|sourceid|followersof|followedby"
)
_POST_FIELD = re.compile(r"(full|spoiler)?text|content|mentions|hashtags|urls|entities|facets")
_NUMBER_FIELD = re.compile(r".*((?<!ac)count|time|timeus|timestamp|date|createdat)|created|followers|following")
_PROFILE_FIELDS = {"screenname", "username", "acct", "followerscount"}
"""An `id` beside one of these is an account's."""
_JSON_MEMBER = re.compile(r'"([^"\\]{1,80})"\s*+:\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^\s,"\[\]{}]++))?')
_PROFILE_URL = re.compile(r"https?://([^/\s]+)/(?:@|users/)([^/\s@]+)")
_DELIMITERS = ",;\t|"


def accounts_named(reject: Reject) -> set[str]:
    """Return every text in the reject that may be an account's id."""
    options = json.loads(reject.options or "{}")
    columns: dict[str, str] = options.get("columns", {})
    text = reject.payload.decode(errors="replace")
    if reject.header is None:
        fields = _message_fields(text, {path: ours for ours, path in columns.items()})
    else:
        fields = _row_fields(text, reject.header, columns)
    fields += [(_normalise(key), options[key]) for key in ("owner", "followers_of", "followed_by") if key in options]

    fields = [(name, value) for name, value in fields if not (value.isdigit() and _NUMBER_FIELD.fullmatch(name))]
    names = {name for name, value in fields if value}
    has_author = any(map(_ACCOUNT_FIELD.fullmatch, names))
    found = set[str]()
    for name, value in fields:
        # A label's source is a feed, whereas an edge's source is an account.
        if _ACCOUNT_FIELD.fullmatch(name) or (name == "source" and "target" in names and "account" not in names):
            found |= {value, value.strip().removeprefix("'").removesuffix(".0")}
        elif has_author and _POST_FIELD.fullmatch(name):
            continue
        elif not value.strip("-.").isdigit() and name not in ("id", "key", "handle"):
            found.add(value)
        found |= distinctive_words(value)
        # Mastodon's accounts are user@host in lower case, and Twitter7's are the end of a link in lower case.
        found |= {f"{user}@{host}".lower() for host, user in _PROFILE_URL.findall(value)}
        if "@" in value or "://" in value:
            found |= distinctive_words(value.lower())
    return {each.encode(errors="replace").decode() for each in found if each}


def _message_fields(text: str, mapped: dict[str, str]) -> list[Field]:
    """Take JSON apart. Of anything else, return what looks like a member of an object, and the cells of the rest."""
    with suppress(ValueError, RecursionError):
        return list(_json_fields(json.loads(text, parse_int=str, parse_float=str, strict=False), "", "", mapped))
    last_names = {path.rpartition(".")[2]: ours for path, ours in mapped.items() if _ACCOUNT_FIELD.fullmatch(ours)}
    members = [
        (last_names.get(name, _normalise(name)), _unescaped(string) or bare)
        for name, string, bare in _JSON_MEMBER.findall(text)
    ]
    return members + [("", cell.strip()) for cell in re.split(f"[{_DELIMITERS}\n]", _JSON_MEMBER.sub(",", text))]


def _json_fields(value: object, name: str, path: str, mapped: dict[str, str]) -> Iterator[Field]:
    """Yield the fields of a JSON value. `mapped` has our name for each path, such as user.id, that the user mapped."""
    if isinstance(value, dict):
        is_account = _ACCOUNT_FIELD.fullmatch(name) or not _PROFILE_FIELDS.isdisjoint(map(_normalise, value))
        for key, inner in value.items():
            inner_path, inner_name = f"{path}.{key}" if path else key, _normalise(key)
            if _POST_FIELD.fullmatch(name):
                inner_name = name
            elif is_account and inner_name in ("id", "idstr"):
                inner_name = "account"
            yield from _json_fields(inner, mapped.get(inner_path, inner_name), inner_path, mapped)
            yield from (("", word) for word in distinctive_words(key) if not word.replace("_", "").isalpha())
    elif isinstance(value, list):
        for inner in value:
            yield from _json_fields(inner, "follower" if name in ("followers", "following") else name, path, mapped)
    elif isinstance(value, str):
        if name == "payload":  # Mastodon's stream wraps JSON in a string.
            yield from _message_fields(value, {})
        else:
            yield name, value


def _row_fields(text: str, header: str, columns: dict[str, str]) -> list[Field]:
    """Return the fields of a table's row. `columns` has the user's column, by title or number, for each of ours."""
    delimiter = max(f"{_DELIMITERS} " if not header else _DELIMITERS, key=(header or text).count)
    titles, cells = list(map(_normalise, _cells(header, delimiter))), _cells(text, delimiter)
    if "id" in titles and not _PROFILE_FIELDS.isdisjoint(titles) and "text" not in titles:
        titles[titles.index("id")] = "account"
    mapped = {_normalise(theirs): ours for ours, theirs in columns.items()}
    # A stray quotation mark joins the rows of several accounts, so each line that could be a row is read as one too.
    lines = [_cells(line, delimiter) for line in text.splitlines()] if "\n" in text else []
    fields = []
    for row in (cells, *(line for line in lines if len(line) >= len(titles))):
        for number, (title, cell) in enumerate(zip_longest(titles, row, fillvalue=""), 1):
            fields.append((mapped.get(title) or mapped.get(str(number)) or title, cell))
    # With a cell too few or too many, an id may stand under any title.
    return fields if len(cells) == len(titles) else [*fields, *(("", cell) for cell in cells)]


def _cells(line: str, delimiter: str) -> list[str]:
    """Split a line into cells, even if its quotation marks are broken."""
    try:
        return next(csv.reader([line], delimiter=delimiter, strict=True), [])
    except csv.Error:
        return [cell.strip('"') for cell in line.split(delimiter)]


def _unescaped(string: str) -> str:
    try:
        return str(json.loads(f'"{string}"', strict=False))
    except ValueError:
        return string


def _normalise(name: str) -> str:
    """Return a field's name in lower case and without punctuation."""
    return re.sub(r"[\W_]+", "", name.lower())
