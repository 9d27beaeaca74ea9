"""Define the words of simulated tweets, in English, Spanish, German and Russian.

Spammers use no word that genuine accounts do not.
"""

import numpy as np
import polars as pl

from ingest.simulator.population import Ints

# No run of plain words is on a word list, and every promotional phrase is. The word lists hold no Russian, so Russian
# accounts promote in English.
PLAIN = (
    "the my our this with after before today tonight morning weekend coffee train garden music match book film rain "
    "city friends dinner photo project school river market song walk new quiet great late little finally again love "
    "watching reading making",
    "el mi con hoy mañana noche café tren jardín música partido libro lluvia ciudad amigos cena foto nuevo bonito ya",
    "der mein mit heute morgen abend kaffee zug garten musik spiel buch regen stadt freunde essen foto neu schön früh",
    "мой это сегодня утро вечер кофе поезд сад музыка матч книга дождь город друзья ужин фото новый тихо снова уже",
)
_ENGLISH = (
    "Click here,Buy now,Free followers,Make money,Limited time offer,Discount,Giveaway,Promo code,Free shipping,"
    "Link in bio,Enter to win,Passive income,Free spins,Crypto airdrop,Flash sale,Lose weight fast"
)
PROMOTIONAL = (
    _ENGLISH,
    "Haz clic aquí,Compra ahora,Gana dinero,Seguidores gratis,Descuento,Envío gratis",
    "Hier klicken,Jetzt kaufen,Geld verdienen,Rabatt,Gewinnspiel,Sonderangebot",
    _ENGLISH,
)
ADULT = pl.Series(["NSFW", "Nude", "XXX", "Erotic", "Adults only", "Cam show", "Porn", "Adult content"])
TRENDS = pl.Series(["trending", "worldcup", "breaking"])
SHORTENERS = pl.Series(["short.example", "tiny.example", "go.test", "video.example"])
_SYLLABLES = pl.Series([consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aeiou"])


def pick(lists: tuple[str, ...], separator: str, language: Ints, number: Ints) -> pl.Series:
    """Return the entry that each number selects from its language's list. A list is one string with separators."""
    sizes = np.array([entries.count(separator) + 1 for entries in lists])
    entries = pl.Series(separator.join(lists).split(separator))
    return entries.gather((np.cumsum(sizes) - sizes)[language] + number % sizes[language])


def make_word(number: Ints, syllables: int) -> pl.Series:
    """Return a made-up word for each number. The same number always gives the same word."""
    parts = [_SYLLABLES.gather(salted_hash(number, position) % len(_SYLLABLES)) for position in range(syllables)]
    return sum(parts[1:], parts[0])


def salted_hash(number: Ints, salt: int) -> Ints:
    """Hash each number with a salt, so that one number can determine a whole text and a template needs no storage."""
    mixed = number.astype(np.uint64) * np.uint64(64) + np.uint64(salt + 1)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed *= np.uint64(multiplier)
        mixed ^= mixed >> np.uint64(31)
    return (mixed >> np.uint64(1)).astype(np.int64)
