import random
import unicodedata

import pytest

from graphstore.batch import Mark
from ingest.content.checks import Lists
from tests.support.events import batch, tweet


def marks(texts, **lists):
    return batch([tweet("ann", str(n), text) for n, text in enumerate(texts)], Lists(**lists)).tweets["marks"].to_list()


def cyrillic(*names):
    return "".join(unicodedata.lookup(f"CYRILLIC {name.replace(' ', ' LETTER ', 1)}") for name in names)


DISGUISED = [
    f"bu{cyrillic('SMALL U')} n{cyrillic('SMALL O')}w",
    "\N{GREEK CAPITAL LETTER BETA}U\N{GREEK CAPITAL LETTER UPSILON} \N{GREEK CAPITAL LETTER NU}OW!",
    f"click {cyrillic('CAPITAL EN', 'CAPITAL IE')}RE",
    f"Привет! Это vi{cyrillic('SMALL A')}gr{cyrillic('SMALL A')}, друзья",
    f"cl{cyrillic('SMALL YI')}ck here",
    "ʙᴜʏ ɴᴏᴡ",
    "🅑🅤🅨 🅽🅾🆆",
    "𝐛𝐮𝐲 ⓝⓞⓦ",
    "b\u20ddu\u20ddy\u20dd now",
    "buy\N{HANGUL FILLER}nøw",
    "dıs\u200bcount",
]


def test_a_disguised_word_is_found():
    assert dict(zip(DISGUISED, marks(DISGUISED), strict=True)) == dict.fromkeys(DISGUISED, Mark.PROMOTIONAL)


def test_a_word_wholly_of_homoglyphs_is_read_as_latin_only_where_something_points_to_latin():
    sex, thirty = cyrillic("SMALL DZE", "SMALL IE", "SMALL HA"), cyrillic(*["CAPITAL HA"] * 3)
    assert marks([sex, f"hot {thirty} here", thirty, f"{thirty} том, iPhone", f"Es{sex}"]) == [4, 4, 0, 0, 0]


def test_a_list_in_another_alphabet_sees_through_latin_letters():
    texts = ["СКИДКА", "cкидкa", "CKИДKA!", "ΠPOΣΦOPA", "προσφορά", "скидками", "GRÖSSE"]
    assert marks(texts, promotional=("скидка", "προσφορά", "größe")) == [2, 2, 2, 2, 2, 0, 2]


def test_a_phrase_does_not_run_from_one_reading_into_the_next():
    assert marks([f"now c{cyrillic('SMALL A')}ts buy"]) == [0]


@pytest.mark.parametrize(
    "alphabet", ["аеорсухткмвнигпАЕОРСУХТКМВН", "αεορικνυχτηΑΕΟΡΙΚΝΥΧΤΗΒΖΜ"], ids=["Russian", "Greek"]
)
def test_text_in_its_own_alphabet_never_matches_a_latin_word(alphabet):
    """Every Latin word of up to three letters is listed, and the texts hold only the letters that look most Latin."""
    rng, latin = random.Random(0), ["", *"abcdefghijklmnopqrstuvwxyz"]
    words = [["".join(rng.choices(alphabet, k=rng.randint(1, 3))) for _ in range(3)] for _ in range(1500)]
    texts = [" ".join(each) for each in words] + [f"{' '.join(each)} {alphabet[10:15]} iPhone" for each in words]
    assert not any(marks(texts, promotional=tuple(a + b + c for a in latin[1:] for b in latin for c in latin)))


def test_any_mix_of_disguises_keeps_the_hit_and_the_boundary():
    rng = random.Random(1)
    disguises = {
        "a": "AаАαΑａáᴀ",
        "e": "EеЕΕｅéᴇ",
        "o": "OоОοΟöøᴏ",
        "i": "IіІΙïıɪ",
        "c": "CсСçᴄ",
        "p": "PрРρΡᴘ",
        "t": "TТΤτᴛ",
    }
    words = [word for word in Lists().promotional if word.isalpha() and set(word) & set("dfglnrsu")]
    texts = ["".join(rng.choice(c + disguises.get(c, "")) for c in word) for word in words * 30]
    assert set(marks([f"see: {text}!" for text in texts])) == {Mark.PROMOTIONAL}
    assert set(marks([f"see: q{text}" for text in texts])) == {0}


@pytest.mark.parametrize(
    "invisible", "\u00ad\u034f\u115f\u1160\u17b4\u180e\u200b\u2065\u3164\ufe0f\uffa0\ufff0\U000e0fff"
)
def test_a_default_ignorable_character_hides_no_word(invisible):
    found = batch([tweet("ann", "1", f"b{invisible}uy n{invisible}ow"), tweet("ann", "2", "buy now")]).tweets
    assert (found["marks"].to_list(), found["wording"].n_unique()) == ([Mark.PROMOTIONAL] * 2, 1)


@pytest.mark.parametrize("filler", "\u115f\u1160\u3164\uffa0")
def test_a_filler_may_also_stand_for_a_space(filler):
    posts = [tweet("ann", "1", f"please{filler}buy{filler}now"), tweet("ann", "2", f"now{filler}and then I buy")]
    assert batch(posts).tweets["marks"].to_list() == [Mark.PROMOTIONAL, 0]
