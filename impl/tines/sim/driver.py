"""Drives one real `Robot` in simulated time, with a power switch and an application that reads its mail."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf

from ..core.events import NodeEvent, Promoted, Refused, Stored
from ..core.node import Node
from ..core.observation import NodeId, ObservationId
from ..core.store import MailState
from ..robot.invite import Invite
from ..robot.post.halves import Halves
from ..robot.protocol import Message, checked
from ..robot.robot import Robot
from ..robot.sent.requests import MAX_LIFETIME_MS
from ..robot.time.withholding import mail_to_look_at
from .agenda import NODES, Agenda
from .air import Air, Radio
from .audit import Audit
from .journey import Hop, Journey
from .keys import StandInMachine
from .roles import Role
from .settings import robot_settings
from .store import Disk, SimulatedStore
from .workload import Fact

_MOST_STEPS_AT_ONCE = 1_000_000


class Driver:
    """It skips the routine deadlines of an idle robot, so time in which nothing happens costs nothing."""

    def __init__(
        self,
        agenda: Agenda,
        air: Air,
        audit: Audit,
        invite: Invite,
        numbers: Mapping[NodeId, int],
        role: Role,
    ) -> None:
        self.number = numbers[invite.node_id]
        self.facts_learned: set[ObservationId] = set()
        self.outages: list[tuple[int, int]] = []
        self.full_spells: list[tuple[int, float]] = []
        """When its store held as much mail as its quota allows."""
        self.role = role
        self._is_full = False
        self._agenda = agenda
        self._audit = audit
        self._invite = invite
        self._numbers = numbers
        run = air.medium.settings
        self._settings = robot_settings(run, role.forwarding, role.carries)
        self._limits = replace(run.limits, busy_ms=air.busy_ms)
        self._machine = StandInMachine(agenda, invite, run.random(f"epoch/{self.number}"), run.network_time)
        self.radio = air.add_radio(invite.node_id, role.measures, self._wake, self._machine.now)
        self._is_awake = False
        self._due_at: int | None = None
        self._alarm_at: int | None = None  # Never later than `_due_at`.
        self._routine_until = agenda.now
        self._disk = Disk()
        store = self._open_store()
        store.claim(invite.node_id)
        store.flush(self.now)
        self._start()

    @property
    def now(self) -> int:
        """The time on its own clock."""
        return self._machine.now()

    @property
    def node(self) -> Node:
        """The robot's node, for reading."""
        return self._robot.node

    def send(self, journey: Journey) -> None:
        if not self.radio.on:
            return
        message = journey.message
        reply = self._ask(
            op="send",
            to=self._invite.fleet.members[message.recipient],
            topic="mail",
            value="\0" * message.size,
            lifetime_ms=min(max(1, message.lifetime_ms), MAX_LIFETIME_MS),
        )
        if reply.get("error") == "full":
            journey.refused_by.add(self.number)
            return
        parts = Halves(self._store).parts_of(bytes.fromhex(checked(reply)["id"]))
        self._audit.follow(journey, {id: self._store.durable_state(id) for id in parts})
        if message.recipient == self.number:
            self._read_inbox()

    def observe(self, fact: Fact) -> ObservationId | None:
        if not self.radio.on:
            return None
        reply = self._ask(op="put", topic=f"fact/{self.number}", value="\0" * fact.size)
        return None if reply.get("error") == "full" else bytes.fromhex(checked(reply)["id"])

    def outcome_of(self, id: ObservationId) -> str | None:
        """What it tells its user of a message that it sent. None if it is off, or has forgotten."""
        if not self.radio.on or (reply := self._ask(op="outcome", id=id.hex())).get("error") == "not_found":
            return None
        return str(checked(reply)["outcome"])

    def expect_power_cut(self, at: int) -> None:
        """Keep every deadline until then, so that the cut finds as fresh a checkpoint as a service has."""
        self._routine_until = max(self._routine_until, at)
        self._wake()

    def power_off(self, until: int) -> None:
        """The cut falls between two steps. All that the store has not flushed is lost."""
        self.outages.append((self._agenda.now, until))
        self.radio.switch(on=False)

    def power_on(self) -> None:
        if not self.radio.on:
            self._machine.reboot()
            self._start()

    def raise_quotas(self, max_mail: int, max_facts: int) -> None:
        """To at least these. A robot reads its settings when it starts, so a change restarts it."""
        before = self._settings
        self._settings = replace(
            before,
            max_mail=max(max_mail, before.max_mail),
            max_mail_records=max(max_mail, before.max_mail_records),
            max_facts=max(max_facts, before.max_facts),
        )
        if self._settings != before and self.radio.on:
            self._robot.stop()
            self._start()

    def _open_store(self) -> SimulatedStore:
        return SimulatedStore(self._disk, partial(self._audit.note, self.number))

    def _open_radio(self, _fleet_key: bytes, _gate: object) -> Radio:
        self.radio.switch(on=True)
        return self.radio

    def _start(self) -> None:
        self._store = self._open_store()
        self._robot = Robot(
            self._invite,
            self._settings,
            self._store,
            self._open_radio,
            self._machine,
            limits=self._limits,
            sync=self.role.syncs,
            reports=False,
        )
        self._wake()

    def _ask(self, **request: object) -> Message:
        self._wake()
        return self._robot.answer([request])[0]

    def _wake(self) -> None:
        if not self._is_awake:
            self._is_awake = True
            self._agenda.soon(self._work)

    def _work(self) -> None:
        """Step as an event loop would: until the next deadline is a later time, and not again before it."""
        due_at = self._step_until_idle() if self.radio.on else None
        self._is_awake = False
        if self._is_full or len(self._audit.journeys) >= self._settings.max_mail:
            self._note_fullness()
        self._due_at = None if due_at is None else due_at + self._machine.booted_at
        if self._due_at is not None and (self._alarm_at is None or self._due_at < self._alarm_at):
            self._agenda.before(self._due_at, self._set_alarm)

    def _note_fullness(self) -> None:
        if (self._store.counts().mail >= self._settings.max_mail) != self._is_full:
            self._is_full, now = not self._is_full, self._agenda.now
            self.full_spells.append((now, inf) if self._is_full else (self.full_spells.pop()[0], now))

    def _set_alarm(self) -> None:
        """Most deadlines are put off before they come, so an earlier alarm is left to set the next."""
        if self._due_at is not None and (self._alarm_at is None or self._due_at < self._alarm_at):
            self._alarm_at = self._due_at
            self._agenda.add(self._due_at, NODES, self._ring)

    def _ring(self) -> None:
        if self._alarm_at == self._agenda.now:
            self._alarm_at = None
            if self._due_at == self._agenda.now:
                self._wake()
            else:
                self._set_alarm()

    def _step_until_idle(self) -> int | None:
        robot, now, routine = self._robot, self._machine.now(), self._agenda.now < self._routine_until
        steps = 0
        while steps < _MOST_STEPS_AT_ONCE:
            if events := robot.step(routine=routine):
                self._follow(events)
            due_at = robot.next_deadline(routine=routine)
            if not self.radio.events and (due_at is None or due_at > now):
                return due_at
            steps += 1
        raise AssertionError(f"node {self.number} asks to be stepped at once for ever")

    def _follow(self, events: Sequence[NodeEvent]) -> None:
        has_mail, audit = False, self._audit
        for event in events:
            if journey := audit.journeys.get(mail_to_look_at(event) or b""):
                has_mail |= journey.message.recipient == self.number
            if isinstance(event, Stored) and journey:
                is_spare = self._store.mail_state(event.id) in (MailState.SPARE, MailState.RELEASED)
                audit.note_hop(
                    event.id, Hop(self._agenda.now, self._numbers[event.peer], self.number, is_spare)
                )
            elif isinstance(event, Stored) and not event.mail:
                self.facts_learned.add(event.id)
            elif isinstance(event, Promoted):
                audit.note_promoted(self.number, event.id)
            elif isinstance(event, Refused):
                audit.note_refused(self.number, event.id)
        if has_mail:
            self._read_inbox()

    def _read_inbox(self) -> None:
        while inbox := checked(self._ask(op="inbox"))["items"]:
            for mail in inbox:
                self._audit.note_shown(bytes.fromhex(mail["id"]), says_late=mail["late"])
                checked(self._ask(op="done", id=mail["id"]))
