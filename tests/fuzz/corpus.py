"""The committed corpus: for each target one file, with an input in hex on each line."""

from pathlib import Path

FOLDER = Path(__file__).parent / "corpus"


def load(target):
    return [bytes.fromhex(text) for text in (FOLDER / f"{target}.hex").read_text().splitlines()]


def save(target, inputs):
    assert inputs, "refusing to empty the corpus"
    ordered = sorted(inputs, key=lambda data: (len(data), data))
    (FOLDER / f"{target}.hex").write_text("".join(f"{data.hex()}\n" for data in ordered))
