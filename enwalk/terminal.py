"""Users' text on a terminal, where it must stay text."""


def plain(text: object) -> str:
    """With control and direction characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
