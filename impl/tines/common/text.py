"""Other robots' bytes, made safe to show."""


def printable(text: str | bytes) -> str:
    """`text` with every control code, invisible character and stray byte spelled out as an escape."""
    if isinstance(text, bytes):
        text = text.decode(errors="surrogateescape")
    return text if text.isprintable() else "".join(map(_escape, text))


def _escape(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char if char.isprintable() else char.encode("unicode_escape").decode()
