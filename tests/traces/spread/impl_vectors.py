"""Runs the commands of frames.vectors and slips.vectors on the implementation."""

from types import SimpleNamespace

from tests.identity.test_vectors import observation, robot
from tests.traces import impl_driver
from tests.traces.driver import line, number, octets
from tests.traces.spread.driver import yes
from tines import MailState, MemStore
from tines.core import wire
from tines.core.features import Notice
from tines.core.slip import PAGE, Mark, slip_of
from tines.core.spread.clerk import Clerk
from tines.core.spread.shared import print_of
from tines.core.spread.slips import Slips
from tines.core.spread.stock import Stock
from tines.core.spread.waits import Waits
from tines.robot.post.clerk import PostClerk


def slip_in(text):
    return slip_of(observation(text))


def empty_stock():
    context = SimpleNamespace(me=bytes(16), now=0, store=MemStore())
    stock = Stock(context, None)
    stock.read()
    return context, stock


def run_vector(command):
    match command.split(" "):
        case ["notice", data]:
            ack = wire.decode(octets(data))
            if (notice := Notice.from_ack(ack)) is None:
                return ["no notice"]
            return [line("notice", int(notice.asks), sum(2**n for n in notice.features), int(notice.carries))]
        case ["name", data]:
            return [line("name", wire.decode(octets(data)).print())]
        case ["lot", count, *ids]:
            return [line("print", print_of(SimpleNamespace(id=octets(id)) for id in ids[: int(count)]))]
        case ["wait", seconds]:
            return [line("wait", wait_of(number(seconds)))]
        case ["slip", text]:
            if (slip := slip_in(text)) is None:
                return ["no slip"]
            marks = [f"{n}:{mark}" for n, mark in enumerate(slip.marks, PAGE * slip.page) if mark]
            return [line("slip", 3 + slip.is_cancel, slip.board, slip.stream, slip.page, *marks)]
        case ["covers", text, mail]:
            _, stock = empty_stock()
            stock.note_stored(observation(mail), MailState.CARRIED)
            return yes(stock.covered_by(slip_in(text)))
        case ["replaces", new, old]:
            slips = Slips(*empty_stock(), Clerk())
            first = slips.add(slip_in(old))
            slips.add(slip_in(new))
            return yes(slips.held(first.slip.mail.id) is None)
        case ["trusts", text, *records]:
            members, _ = robot("scout", records, (), ())
            return yes((slip := slip_in(text)) and PostClerk(None, members, None).trusts(slip))
        case ["rises", old, new]:
            return yes(old == new or Mark(int(old)).rises_to(Mark(int(new))))
    return impl_driver.run_vector(command)


def wait_of(seconds):
    """It takes a wait to be half the time since the last meeting."""
    waits = Waits()
    if seconds is not None:
        waits.meet(b"peer", 0)
    if seconds:
        waits.part(b"peer", 0)
    return waits.of(b"peer", 2000 * (seconds or 0))
