"""The Unix socket. No client can hold up another, or make the service's memory grow."""

import os
import resource
import selectors
import socket
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from tines.common.errors import TinesError
from tines.core.events import NodeEvent
from tines.core.observation import ObservationId
from tines.robot.handlers import is_write
from tines.robot.protocol import HELLO, PAGE, Message, encode, failure, read_bytes, read_flag
from tines.robot.robot import Robot
from tines.robot.sent.requests import must_wait
from tines.robot.time.withholding import mail_to_look_at
from tines.service import clock
from tines.service.connection import Connection
from tines.service.files import give_to_owner
from tines.service.home import Home
from tines.service.watches import Watches

MAX_CLIENTS = 128
"""Besides subscribers. These lose nothing by connecting again, so the stalest makes way for a new one."""
MAX_SUBSCRIBERS = 512
"""Clients that watch or wait. One that came back might repeat itself, so it is told why it goes."""
_SEND_WEIGHT = 3  # Sealing is slow, and a link that waits out a long batch runs dry.
_TURN_MS = 50


class Server:
    """Serves clients in turns. A client is heard again only when it has read its replies."""

    def __init__(self, home: Home, robot: Robot, selector: selectors.BaseSelector) -> None:
        self._home = home
        self._robot = robot
        self._selector = selector
        # In order of their last turn, with the events that each is registered for.
        self._clients: dict[Connection, int] = {}
        self._watches = Watches(robot)
        self._awaiting_mail: set[Connection] = set()
        self._awaiting_facts: dict[Connection, int] = {}  # Each has been given the facts up to a serial.
        self._awaiting_outcomes: dict[Connection, object] = {}  # Each has seen one version of them.
        self._subscribers: dict[Connection, None] = {}  # The oldest first.
        # Leave descriptors for the store and the links, and for accepting a client in order to refuse it.
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_clients = min(MAX_CLIENTS, descriptors // 4)
        self._max_subscribers = min(MAX_SUBSCRIBERS, descriptors // 2)
        self._listener = _listen(home)
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def close(self) -> None:
        """Stop listening, and hang up on everyone."""
        self._home.socket.unlink(missing_ok=True)
        self._listener.close()
        for client in list(self._clients):
            client.transmit()
            self._drop(client)

    @property
    def has_work(self) -> bool:
        """Whether `serve` has more to do without waiting for any socket."""
        return self._watches.has_news or any(map(self._is_ready, self._clients))

    def serve(self) -> None:
        """Give each ready client a turn, as far as the time allows: one read, or a run of writes."""
        views, deadline = self._robot.views, clock.now() + _TURN_MS
        writes: list[tuple[Connection, Message]] = []
        for client in list(filter(self._is_ready, self._clients)):
            if len(writes) >= 2 * PAGE or clock.now() > deadline:
                break
            self._clients[client] = self._clients.pop(client)
            if client in self._watches:
                self._watches.list_beliefs(client)
            elif run := self._take_writes(client):
                writes += ((client, request) for request in run)
            else:
                self._read(client)
        if writes:
            for client in self._clients:
                if client.unsent:  # A reply need not wait for the writes of others.
                    client.transmit()
            self._write(writes)
        self._watches.announce_facts()
        if self._awaiting_facts and views.last_fact_serial > views.flushed_fact_serial:
            self._robot.hasten_flush()
        for client in list(self._clients):
            self._settle(client)

    def stepped(self, events: Iterable[NodeEvent]) -> None:
        """Hear what a step of the robot brought."""
        self._watches.note_rollback()
        self._watches.note_upsets()
        if mail := [id for event in events if (id := mail_to_look_at(event))]:
            self._mail_arrived(mail)

    def _mail_arrived(self, ids: Iterable[ObservationId]) -> None:
        self._awaiting_mail.clear()
        self._watches.announce_mail(ids)

    def _is_parked(self, client: Connection) -> bool:
        waiting = self._watches, self._awaiting_mail, self._awaiting_facts, self._awaiting_outcomes
        return any(client in one for one in waiting)

    def _is_ready(self, client: Connection) -> bool:
        if client.unsent or client in self._awaiting_mail:
            return False
        if client in self._awaiting_facts:
            return self._robot.views.flushed_fact_serial > self._awaiting_facts[client]
        if client in self._awaiting_outcomes:
            return self._robot.outcomes_version != self._awaiting_outcomes[client]
        return self._watches.is_listing(client) if client in self._watches else client.has_request

    def _take_writes(self, client: Connection) -> list[Message]:
        run: list[Message] = []
        left = PAGE
        while client.greeted and left > 0 and (request := client.peek()) and is_write(request):
            left -= _SEND_WEIGHT if request["op"] == "send" else 1
            run.append(request)
            client.take()
        return run

    def _write(self, writes: list[tuple[Connection, Message]]) -> None:
        sent: list[ObservationId] = []
        for (client, _), reply in zip(writes, self._robot.answer([r for _, r in writes]), strict=True):
            client.reply(reply)
            sent += (bytes.fromhex(one["id"]) for one in reply.get("sent", ()) if "id" in one)
        self._watches.note_rollback()
        if sent:
            self._mail_arrived(sent)

    def _read(self, client: Connection) -> None:
        request = client.peek() or {}
        op = request.get("op")
        if not client.greeted and op != "hello":
            client.refuse(
                TinesError("version", f"the first request must be {encode(HELLO).decode().strip()}")
            )
            return
        is_following = op == "next_outcomes" and bool(request.get("after"))
        if (is_following or op in ("watch", "next_mail", "next_facts")) and not self._subscribe(client):
            return
        if op == "watch":
            try:
                self._watches.add(client, read_bytes(request, "prefix", b""), read_flag(request, "deletes"))
            except TinesError as error:
                client.reply(failure(error))
            client.take()
            return
        (reply,) = self._robot.answer([request])
        if op == "next_mail" and reply.get("items") == []:
            self._awaiting_mail.add(client)
            return
        self._awaiting_facts.pop(client, None)
        if op == "next_facts" and "cursor" in reply and reply["cursor"] == request.get("after"):
            self._awaiting_facts[client] = self._robot.views.flushed_fact_serial
            return
        self._awaiting_outcomes.pop(client, None)
        if must_wait(request, reply):
            if self._subscribe(client):
                self._awaiting_outcomes[client] = self._robot.outcomes_version
            return
        if op == "outcome":  # Any wait is over, and the connection may go on to anything.
            self._subscribers.pop(client, None)
        client.greeted |= "error" not in reply
        client.reply(reply)
        client.take()

    def _subscribe(self, client: Connection) -> bool:
        """Count it among the subscribers. Past their limit, the process with the most loses its newest."""
        self._subscribers[client] = None
        if len(self._subscribers) > self._max_subscribers:
            counts = Counter(one.pid for one in self._subscribers)
            loser = max(reversed(self._subscribers), key=lambda one: counts[one.pid])
            loser.refuse(
                TinesError(
                    "full",
                    f"the service takes {self._max_subscribers} watch and mail iterators at once, and this "
                    f"process has the most ({counts[loser.pid]}): end some, or watch one shorter prefix",
                )
            )
            del self._subscribers[loser]
        return client in self._subscribers

    def _settle(self, client: Connection) -> None:
        """Send what can be sent, and choose what to wait for."""
        if client.unsent:
            client.transmit()
        if client.ended and (self._is_parked(client) or not (client.unsent or client.has_request)):
            self._drop(client)
            return
        events = selectors.EVENT_WRITE if client.unsent else selectors.EVENT_READ
        if events != self._clients[client]:
            self._clients[client] = events
            self._selector.modify(client.socket, events, lambda: self._attend(client))

    def _attend(self, client: Connection) -> None:
        if client.ended or self._clients.get(client) != selectors.EVENT_READ:
            return  # `serve` sees to one that has ended or is writable. Any other has just been dropped.
        if self._is_parked(client):
            client.expect_silence()
        elif not client.has_request:
            client.receive()

    def _accept(self) -> None:
        with suppress(OSError):
            client = Connection(self._listener.accept()[0])
            self._clients[client] = selectors.EVENT_READ
            self._selector.register(client.socket, selectors.EVENT_READ, lambda: self._attend(client))
        if len(self._clients) - len(self._subscribers) > self._max_clients:
            # The process with the most connections loses its stalest. A sound client reconnects.
            callers = [client for client in self._clients if client not in self._subscribers]
            counts = Counter(client.pid for client in callers)
            self._drop(max(callers, key=lambda client: counts[client.pid]))

    def _drop(self, client: Connection) -> None:
        self._selector.unregister(client.socket)
        client.socket.close()
        del self._clients[client]
        self._subscribers.pop(client, None)
        self._watches.discard(client)
        self._awaiting_facts.pop(client, None)
        self._awaiting_outcomes.pop(client, None)
        self._awaiting_mail.discard(client)


def _listen(home: Home) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.setblocking(False)
    try:
        home.socket.unlink(missing_ok=True)
        with home.socket_address() as address:
            listener.bind(address)
        os.chmod(home.socket, 0o600)  # Nobody can connect before `listen`.
        give_to_owner(home.socket, home.path)
        listener.listen(MAX_CLIENTS)
    except OSError as error:
        listener.close()
        raise TinesError("storage", f"cannot listen on {home.socket}: {error.strerror}") from error
    return listener
