"""`tines run`."""

import sys
from importlib.util import find_spec

import click

from tines.cli.options import home_option
from tines.service.home import Home


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="The UDP address to answer on.")
@click.option("--peer", "peers", multiple=True, metavar="HOST:PORT", help="A robot to call. May be repeated.")
@click.option(
    "--interface", "interfaces", multiple=True, metavar="NAME", help="Find robots here. May be repeated."
)
@click.option(
    "--serial", multiple=True, metavar="DEVICE[@BAUD]", help="A wired, unsealed port. May be repeated."
)
@click.option(
    "--radio",
    multiple=True,
    metavar="DEVICE@BAUD",
    help="A radio modem. Add any of ,air=2400 ,duty=1% ,packet=58 ,lead=300ms. May be repeated.",
)
@click.option("--ble", metavar="CONTROLLER", help="A Bluetooth controller, such as hci-socket:0 or usb:0.")
@click.option("--forwarding", metavar="spread|custody|epidemic", help="How mail is passed to carriers.")
@click.option("--carry/--no-carry", default=None, help="Whether to carry other robots' mail.")
@click.option("--max-facts", metavar="COUNT", help="Past this many facts, whoever holds most loses history.")
@click.option("--keep-per-topic", metavar="COUNT", help="How many facts to keep of each topic.")
@click.option("--max-fact-age", metavar="DURATION", help="Facts older than this go.")
@click.option(
    "--max-mail", metavar="COUNT", help="Past this many held messages, spares go, or mail is refused."
)
@click.option("--max-mail-records", metavar="COUNT", help="The same, counting finished messages too.")
@click.option("--max-disk", metavar="SIZE", help="The most disk that the store may use.")
@click.option("--max-file-disk", metavar="SIZE", help="The room for files. With 0 it takes none.")
@click.option("--log-level", metavar="LEVEL", help="debug, info, warning or error.")
@click.option("--journal/--no-journal", default=None, help="Whether to record custody, for `tines audit`.")
@click.option("--max-journal", metavar="SIZE", help="The room for that journal.")
@home_option
def run(home: Home, **flags: str | bool | tuple[str, ...] | None) -> None:
    """Run this robot's service, until SIGTERM or Ctrl-C.

    Each flag overrides the setting of the same name in the home's config.toml, which shows the defaults.

    \b
    tines run --interface wlan0
    tines run --listen 0.0.0.0:7465 --peer base.local
    tines run --radio /dev/ttyUSB0@9600,air=2400,duty=1%
    """
    _use_built_in_hashes()
    from tines.service.daemon import serve

    serve(home, {key: value for key, value in flags.items() if value not in (None, ())})


def _use_built_in_hashes() -> None:
    """`cryptography` has an OpenSSL of its own. A second, for `hashlib`, would be a tenth of the memory."""
    if find_spec("_md5"):  # Some distributions build Python without them.
        sys.modules.setdefault("_hashlib", None)  # type: ignore[arg-type]
