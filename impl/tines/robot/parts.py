"""The pieces of one robot, each of which alone writes its own state, and how they are put together."""

from collections.abc import Callable

from tines.core.custody import Forwarding
from tines.core.limits import Limits
from tines.core.robot_node import RobotNode
from tines.robot.activity import Activity
from tines.robot.bookmarks import Bookmarks
from tines.robot.expiries import Expiries
from tines.robot.files.door import Files
from tines.robot.handovers import Handovers
from tines.robot.host import NodeHost
from tines.robot.identity.credentials import Credentials
from tines.robot.identity.membership import Membership
from tines.robot.identity.review import Review
from tines.robot.identity.revisions import Revisions
from tines.robot.identity.set_aside import SetAside
from tines.robot.identity.spreading import Spreading
from tines.robot.inbox.desk import Inbox
from tines.robot.invite import Invite
from tines.robot.journal.lapse import note_lapse
from tines.robot.keep_rules import KeepRules
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.clerk import PostClerk
from tines.robot.post.router import MailRouter
from tines.robot.post.sorter import MailSorter
from tines.robot.quotas import Quotas
from tines.robot.reports.desk import Reports
from tines.robot.retention.keeper import Keeper
from tines.robot.sent.office import SentOffice
from tines.robot.settings import RobotSettings
from tines.robot.store import RobotStore
from tines.robot.time.author import Author
from tines.robot.time.peer_clocks import PeerClocks
from tines.robot.time.provisional import Provisional
from tines.robot.time.rewritten import Rewritten
from tines.robot.time.timekeeping import Timekeeping
from tines.robot.time.timeline import Timeline


class Parts:
    """`Robot` steps them, and hands them to the code that answers requests."""

    def __init__(
        self,
        invite: Invite,
        settings: RobotSettings,
        store: RobotStore,
        machine: Machine,
        limits: Limits,
        *,
        sync: bool,
        running: bool,
        troubles: Callable[["Parts"], tuple[list[int], list[bytes]]],
    ) -> None:
        self.settings, self.store, self.machine = settings, store, machine
        me, forwarding = invite.node_id, Forwarding(settings.forwarding)

        self.timeline = timeline = Timeline(store, machine, running=running)
        provisional, rewritten = Provisional(me, store, timeline), Rewritten(store)
        clocks = PeerClocks(me, store, machine, timeline, provisional, rewritten)
        self.members = members = Members(invite, store, machine)
        self.handovers = Handovers(store)
        self.clerk = clerk = PostClerk(store, members, self.handovers)
        clerk.mail_tracked, clerk.on_shed = settings.mail_tracked, timeline.withholding.drawers.forget
        self.host = host = NodeHost(
            me, store, machine, forwarding, limits, sync, clocks, clerk, carries=settings.carry
        )
        self.author = Author(store, host, machine, timeline, provisional, rewritten)
        self.time = Timekeeping(store, host, machine, members, timeline, provisional, clocks, self.author)

        self.inbox = store.inbox = inbox = Inbox(
            store, members, host, self.handovers, timeline.withholding, machine
        )
        store.caches.append(inbox)
        clerk.on_cancel, clerk.is_awaited = inbox.hear_cancel, inbox.is_awaited
        clerk.is_half_here = inbox.has_half
        clerk.on_arrival.append(inbox.note_arrival)

        self.files = files = Files(self)
        host.ship(files)
        clerk.on_slip = files.note_slip
        self.sorter = MailSorter(store, members, inbox, files, timeline.withholding, machine)
        self.router = MailRouter(store, members, inbox, files, timeline.withholding.drawers, machine)
        host.post_by(self.sorter, self.router)
        self.quotas = Quotas(settings, store, host, self.handovers, machine, inbox.note_closed)
        self.sent = SentOffice(
            store,
            host,
            members,
            clerk,
            inbox,
            self.quotas,
            self.handovers,
            timeline,
            machine,
            settings.sent_held,
        )

        aside = SetAside(store, settings.max_facts)
        revisions = Revisions(store, host, members, self.handovers, self.quotas, aside, lambda: self.keeper)
        self.review = Review(store, host, members, machine, revisions, aside)
        spreading = Spreading(store, host, members, self.review)
        self.keep_rules = KeepRules(store, machine)
        self.keeper: Keeper = Keeper(
            settings,
            store,
            host,
            members,
            self.keep_rules,
            host.bookmarks,
            lambda: timeline.fleet_ms(machine.now()),
            spreading.includes,
            machine,
            running=running,
        )

        self.activity = Activity(store, host, members, machine.log, running=running)
        self.membership = Membership(store, host, members, machine, self.activity, self.review, spreading)
        self.expiries = Expiries(store, members, machine.log, machine.now())
        self.credentials = Credentials(store, host, members, machine)
        self.reports = Reports(store, members, timeline, machine, lambda: troubles(self))

        if settings.journal and (file := machine.journal_file(settings.max_journal)):
            from tines.robot.journal.scribe import JournalScribe

            clerk.scribe = scribe = JournalScribe(self, file, clocks.boot, running=running)
            store.report_to(scribe)
            self.sent.ledger.on_write = scribe.note_outcome
        else:
            note_lapse(store)

    @property
    def node(self) -> RobotNode:
        """The present node."""
        return self.host.node

    @property
    def bookmarks(self) -> Bookmarks:
        """What is shared, and how far this robot has got through its peers' facts."""
        return self.host.bookmarks

    def save(self) -> None:
        """Note what they keep in memory, for the next flush."""
        self.credentials.save()
        self.activity.save()
        self.time.save()
        self.members.save()
        self.review.save()
        self.expiries.save()
        self.sent.save()
        self.bookmarks.save()
        self.reports.save()
        self.inbox.sweep()
        self.host.likelihood.save()
