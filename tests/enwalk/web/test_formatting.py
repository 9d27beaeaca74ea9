import pytest

from enwalk.web.formatting import defanged


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see HTTPS://a.b.test/x?y=1.", "see HxxPS://a[.]b[.]test/x?y=1."),
        ("www.пример.рф, or ...bad.test", "www[.]пример[.]рф, or ...bad[.]test"),
        ("at 192.0.2.1 for 3.50. Fine.", "at 192[.]0[.]2[.]1 for 3.50. Fine."),
    ],
)
def test_links_are_defanged(text, shown):
    assert defanged(text) == shown
