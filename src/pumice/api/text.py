"""Text from users, made safe for a terminal or a log."""


def plain(value: object) -> str:
    """One line, with control characters spelt out, such as `\\x1b`."""
    text = str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
