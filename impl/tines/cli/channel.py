"""`tines channel`."""

import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from tines.common.errors import TinesError
from tines.links.radio.options import parse_percent, parse_rate
from tines.sim.radio.channel import KINDS, Channel
from tines.sim.radio.ptys import PtyChannel

_Value = TypeVar("_Value")
_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def _checked(parse: Callable[[str], _Value]) -> Callable[[click.Context, click.Parameter, str], _Value]:
    def check(_context: click.Context, _parameter: click.Parameter, text: str) -> _Value:
        try:
            return parse(text.strip())
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return check


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--modem",
    type=click.Choice(list(KINDS), case_sensitive=False),
    default="e220",
    show_default=True,
    help="The kind of modem.",
)
@click.option(
    "--baud",
    metavar="RATE",
    default="9600",
    show_default=True,
    callback=_checked(parse_rate),
    help="The speed of each serial line.",
)
@click.option(
    "--air",
    metavar="RATE",
    default="9600",
    show_default=True,
    callback=_checked(parse_rate),
    help="Bits a second on the air.",
)
@click.option(
    "--loss",
    metavar="PERCENT",
    default="0%",
    show_default=True,
    callback=_checked(parse_percent),
    help="How many packets each modem misses, apart from collisions.",
)
def channel(paths: tuple[Path, ...], modem: str, baud: int, air: int, loss: float) -> None:
    """Simulate a radio channel, to try a fleet with no hardware.

    Each PATH becomes the serial port of a modem, until SIGTERM or Ctrl-C. It then says how the air was used.

    \b
    tines channel base.tty rover.tty --air 2.4k --loss 10%
    tines run --radio base.tty@9600
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    simulated = Channel(
        KINDS[modem], rate=air, baud=baud, loss=loss, seed=int.from_bytes(os.urandom(8), "big")
    )
    with PtyChannel(simulated) as ptys:
        for path in paths:
            _plug(ptys, path)
        click.echo(
            f"{len(paths)} {modem} modem{'s' * (len(paths) > 1)} at {baud} baud, on {air} bit/s of air"
        )
        signal.sigwait(_STOPS)
    click.echo(f"the air was busy {simulated.ether.busy_share():.1%} of the time")
    for name in simulated.modems:
        counts = simulated.ether.counts[name]
        share = counts.airtime_ms / simulated.ether.now
        click.echo(f"{name}: on the air {share:.1%}, {counts.packets} packets, {counts.collisions} collided")


def _plug(ptys: PtyChannel, path: Path) -> None:
    try:
        ptys.plug(str(path), path)
    except FileExistsError:
        raise TinesError("invalid", f"{path} exists: give each modem a new path, or remove it") from None
    except OSError as error:
        raise TinesError("invalid", f"cannot make {path}: {error.strerror}") from None
    except ValueError as error:
        raise TinesError("invalid", str(error)) from None
