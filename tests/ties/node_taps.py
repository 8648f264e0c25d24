"""Tells a listener what each real node does in its polls, be it a library's or a robot's."""

from contextlib import contextmanager

import pytest

from tests.stack.network import robot_at
from tines import Node
from tines.core import wire
from tines.core.context import Context
from tines.core.intake import Intake
from tines.links.radio.broadcast import Broadcast


class Listener:
    """`node` is the one that is being polled, and `me` its name. Peers go by name too."""

    def __init__(self):
        self.names = {}  # By id, and by any address that does not show it. The scene fills it in.
        self.nodes = {}  # each name's latest
        self.node = self.me = None

    def peer_at(self, contact):
        return robot_at(contact.addr) if ":" in contact.addr else self.names.get(contact.addr, contact.addr)

    def contacts(self):
        return {self.peer_at(contact): contact for contact in self.node._contacts}

    def install(self, tap):
        """For further taps."""

    def born(self):
        """This is the first poll of a new life."""

    def polling(self): ...

    def began(self, peer, contact): ...

    def ended(self, peer, contact): ...

    def hearing(self, peer, contact, frame): ...

    def heard(self, peer, contact, frame): ...

    def overheard(self, peer, contact, frame): ...

    def raised(self, event): ...

    def taken_in(self):
        """It has stored and flushed what came, and has yet to send."""

    def sent(self, peer, contact, frame): ...

    def shipped(self, peer, contact, data):
        """It has sent a frame of a file."""

    def broadcast(self, frame): ...

    def polled(self): ...


class _Sending:
    def __init__(self, transport, listener):
        self.transport, self.listener, self.mtu_for = transport, listener, transport.mtu_for

    def send(self, addr, frame):
        self.transport.send(addr, frame)
        listener = self.listener
        contact = listener.node._contacts._served[addr]
        if wire.is_of_a_file(frame):
            listener.shipped(listener.peer_at(contact), contact, frame)
        else:
            listener.sent(listener.peer_at(contact), contact, wire.decode(frame))


@contextmanager
def listening(listener):
    """Plant any bug first, so that the taps lie outside it."""
    with pytest.MonkeyPatch.context() as patch:

        def tap(owner, name, before=None, after=None):
            """`before` gets the call's arguments, and `after` its result and then those."""
            method = getattr(owner, name)

            def tapped(*arguments, **options):
                if before:
                    before(*arguments)
                result = method(*arguments, **options)
                if after:
                    after(result, *arguments)
                return result

            patch.setattr(owner, name, tapped)

        def polling(node, _now):
            listener.node, listener.me = node, listener.names[node.id]
            if listener.nodes.get(listener.me) is not node:
                listener.nodes[listener.me] = node
                node._scheduler._transport = _Sending(node.transport, listener)
                listener.born()
            listener.polling()

        def tell(method, contact, *rest):
            method(listener.peer_at(contact), contact, *rest)

        tap(Node, "poll", polling, lambda *_: listener.polled())
        tap(Node, "_make_contact", after=lambda contact, *_: tell(listener.began, contact))
        tap(Node, "_end_contact", after=lambda _, _node, contact: tell(listener.ended, contact))
        tap(
            Intake,
            "_handle",
            lambda _, contact, _source, frame, _ms: tell(listener.hearing, contact, frame),
            lambda _, _intake, contact, _source, frame, _ms: tell(listener.heard, contact, frame),
        )
        tap(
            Intake,
            "_overhear",
            after=lambda _, _intake, contact, _source, frame, _ms: tell(listener.overheard, contact, frame),
        )
        tap(Intake, "take_in", after=lambda *_: listener.taken_in())
        tap(Context, "emit", lambda _, event: listener.raised(event))
        tap(Broadcast, "send", lambda _, frame: listener.broadcast(wire.decode(frame)))
        listener.install(tap)
        yield listener
