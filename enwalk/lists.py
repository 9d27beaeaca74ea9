"""The word lists and blocklists that the settings name."""

from itertools import chain

from enwalk.settings import Settings
from ingest.blocklists import Blocklist
from ingest.content import Lists, entries
from ingest.lines import text_lines


def configured(settings: Settings) -> Lists:
    paths = {name: getattr(settings, f"{name}_words") for name in ("promotional", "adult", "violent")}
    words = {name: entries(text_lines(path)) for name, path in paths.items() if path}
    return Lists(**words, blocklist=Blocklist.of(chain.from_iterable(map(text_lines, settings.blocklists))))
