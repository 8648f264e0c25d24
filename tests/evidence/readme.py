"""Reads the promises out of the README, so that the page quotes the very words that users were given."""

import re

SECTIONS = "Promises", "Stability"


def promises_in(readme):
    """The words of each, by its bold title. Raises `ValueError` for an item that has none."""
    promises = {}
    for name in SECTIONS:
        section = re.search(rf"^## {name}\n(.*?)(?=^## |\Z)", readme, re.MULTILINE | re.DOTALL)
        items = re.findall(r"^[-*] (.*(?:\n +\S.*)*)", section[1] if section else "", re.MULTILINE)
        if not items:
            raise ValueError(f"The README lists no promise under '## {name}'.")
        for item in items:
            if not (parts := re.fullmatch(r"\*\*(.+?)\.\*\* (.+)", " ".join(item.split()))):
                raise ValueError(f"Begin this promise in the README with a bold title: {item}")
            promises[parts[1]] = parts[2]
    return promises


def mismatches(promised, checked):
    """What keeps the promises of the README and those that have checks from being the same."""
    unchecked = [f"'{title}' has no check." for title in promised if not checked.get(title)]
    return unchecked + [
        f"'{title}' has checks, but is not in the README." for title in checked if title not in promised
    ]
