"""Values from the command line, standard input or a file."""

import json
import os
import re
from itertools import pairwise
from typing import BinaryIO

import click

from tines.common.errors import TinesError
from tines.robot.protocol import check_content, read_bytes

_MAX_LINE = 65_536
ONE_VALUE = "Give one of VALUE, - for standard input, and --file."

file_option = click.option(
    "--file", "-f", type=click.File("rb"), help="Take the value from this file, byte for byte."
)


class TakesValue(click.Command):
    """A command whose arguments may be negative numbers, while a mistyped option is still an error."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click takes anything that starts with a dash for an option. No real argument holds a NUL.
        options = {name for param in self.params if isinstance(param, click.Option) for name in param.opts}
        masked = [
            "\0" + arg if re.match(r"-\.*\d", arg) and before not in options else arg
            for before, arg in pairwise(["", *args])
        ]
        rest = super().parse_args(ctx, masked)
        ctx.params.update({k: v.lstrip("\0") for k, v in ctx.params.items() if isinstance(v, str)})
        ctx.args = [arg.lstrip("\0") for arg in rest]
        return ctx.args


def read_value(value: str | None, file: BinaryIO | None = None) -> bytes:
    """VALUE itself, or the bytes of --file, or of standard input if VALUE is `-`."""
    if (value is None) == (file is None):
        raise click.UsageError(ONE_VALUE)
    if value not in (None, "-"):
        return os.fsencode(value)
    return (file or click.open_file("-", "rb")).read(_MAX_LINE)


def read_facts(file: BinaryIO) -> list[tuple[bytes, bytes | None]]:
    """The topics and values in a JSON Lines file, with None for a delete. One bad line refuses them all."""
    facts = []
    for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), start=1):
        try:
            if text := line.decode("utf-8-sig").strip():
                facts.append(_parse_fact(text))
        except (ValueError, RecursionError, TinesError) as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
            if not isinstance(error, TinesError):
                why += '. Each line is UTF-8, ends in LF, and is like {"topic": "door/3", "value": "open"}'
            raise TinesError("invalid", f"line {number}: {why}. Nothing was put") from None
    return facts


def _parse_fact(line: str) -> tuple[bytes, bytes | None]:
    fact = json.loads(line)
    if not isinstance(fact, dict):
        raise ValueError("not an object (`jq -c '.[]'` turns an array into lines)")
    # A line with a value is a put, as it was in 1.0, whatever its other keys say.
    if fact.get("deleted") is True and fact.get("value", "") == "" and "value_base64" not in fact:
        check_content(topic := read_bytes(fact, "topic"), b"")
        return topic, None
    if not isinstance(fact.get("value", ""), str):
        fact["value"] = json.dumps(fact["value"], ensure_ascii=False, separators=(",", ":"))
    topic, value = read_bytes(fact, "topic"), read_bytes(fact, "value")
    check_content(topic, value)
    return topic, value
