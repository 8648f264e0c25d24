"""Other robots' bytes, made safe to show."""

import unicodedata


def printable(text: str | bytes) -> str:
    """`text` with every control code, direction mark and stray byte spelled out as an escape."""
    if isinstance(text, bytes):
        text = text.decode(errors="surrogateescape")
    return text if text.isprintable() else "".join(map(_escape, text))


def _escape(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:02x}"
    # Spaces of every width, and the joiners that Persian and emoji are written with, are plain text.
    harmless = char.isprintable() or char in "\u200c\u200d" or unicodedata.category(char) == "Zs"
    return char if harmless else char.encode("unicode_escape").decode()
