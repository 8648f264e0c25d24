"""Protocol bugs to plant in a copy of the implementation, each with the check that must catch it."""

from typing import NamedTuple


class Mutant(NamedTuple):
    bug: str
    file: str  # under impl/tines
    old: str
    new: str
    check: str  # a pytest node id
    says: str = ""  # part of the message with which the check must fail


def trace(name, store="memory"):
    return f"tests/traces/test_traces.py::test_impl_replays_trace[{name}.trace-{store}]"


def vectors(name):
    return f"tests/traces/test_traces.py::test_impl_replays_vectors[{name}.vectors]"


def mixed(test):
    return f"tests/differential/test_mixed_fleets.py::test_{test}"


def named(test):
    return f"tests/links/test_named.py::test_{test}"


def stack(file, test):
    return f"tests/stack/test_{file}.py::test_{test}"


def post(file, test):
    return f"tests/post/test_{file}.py::test_{test}"


def inbox(file, test):
    return f"tests/inbox/test_{file}.py::test_{test}"


INBOX = "robot/inbox/"
TIME, POST = "robot/time/", "robot/post/"
SEALED, GATE, SIGHTINGS = "links/sealed/", "robot/identity/gate.py", "robot/identity/sightings.py"
LOCKSTEP = "tests/differential/test_lockstep.py::test_impl_keeps_step_with_the_reference[tiny]"
FLEETS = mixed("mixed_fleets_keep_their_promises_and_agree_once_healed[real]")
ANSWERS = mixed("impl_gives_the_answers_of_the_reference[impl with sync]")
CUSTODIANS = mixed("two_custodians_of_one_message_both_keep_it_and_go_quiet")
OLD_FACTS = mixed("two_stores_that_differ_among_their_oldest_facts_agree_through_loss")
CORPUS = "tests/fuzz/test_fuzz.py::test_node_corpus_breaks_no_promise_and_reaches_every_frame"
CUSTODY, INTAKE, STORE = "core/custody.py", "core/intake.py", "core/store.py"
ADMISSION, WRITER = "core/admission.py", "core/writer.py"

# fmt: off
MUTANTS = [
    # Custody
    Mutant("ack when full", INTAKE,
           "self._refuse(obs.id, is_mail, error)",
           "self._refuse(obs.id, is_mail, error); contact.mail.acks.add(obs.id)",
           trace("tiny-full-store")),
    Mutant("ack any duplicate", CUSTODY,
           "(state is MailState.CARRIED and from_first_giver)", "state is MailState.CARRIED",
           trace("tiny-custody")),
    Mutant("ack after releasing", CUSTODY,
           "(state is MailState.CARRIED and from_first_giver)", "from_first_giver", trace("tiny-custody")),
    Mutant("ack before the flush", INTAKE,
           "verdict is Verdict.NEW, is_mail, obs))",
           "verdict is Verdict.NEW, is_mail, obs));"
           "verdict is Verdict.NEW and is_mail and contact.mail.acks.add(obs.id)",
           trace("tiny-failed-flushes")),
    Mutant("never flush arrivals", INTAKE, "if self._writer.dirty:", "if False:", trace("tiny-crashes",
           "sqlite")),
    Mutant("keep mail whose flush failed", WRITER,
           "    " * 5 + "self._store.remove(id)", "    " * 5 + "pass", trace("tiny-failed-flushes")),
    Mutant("no purge after a flush is undone", WRITER,
           "self.purge_at = now  #", "pass  #", trace("tiny-failed-flushes", "sqlite")),
    Mutant("the recipient does not ack a stub", CUSTODY,
           "(is_recipient or (", "(state is MailState.INBOX or (", trace("tiny-inbox")),
    Mutant("release on an ack for mail never sent", CUSTODY,
           "if not contact.mail.outbox.settle(id):", "if self._store.mail_state(id) is None:",
           trace("tiny-custody")),
    Mutant("a carrier's ack closes the copy", CUSTODY,
           "        return MailState.RELEASED", "        return MailState.CLOSED", trace("tiny-custody")),
    Mutant("epidemic forwarding releases", CUSTODY,
           " and forwarding is Forwarding.CUSTODY", "", trace("tiny-epidemic")),
    Mutant("released mail is not offered to its recipient", CUSTODY,
           " or (state is MailState.RELEASED and to_recipient)", "", trace("tiny-custody")),
    Mutant("released mail is still offered to carriers", CUSTODY,
           "(state is MailState.RELEASED and to_recipient)", "state is MailState.RELEASED",
           trace("tiny-custody")),
    Mutant("mail is offered straight back", CUSTODY,
           "and not self._peer_gave(contact, record.id)", "", trace("tiny-custody")),
    Mutant("mail is offered back over a second link", CUSTODY,
           "in self._contacts.with_peer(contact.peer))", "in [contact])", trace("tiny-two-addresses")),
    Mutant("a wiped sender acks its own mail", CUSTODY,
           " and mail.observer != self._context.me", "", trace("tiny-own-mail")),
    Mutant("no reserve for the inbox", ADMISSION,
           ">= reserve:", ">= 0:", trace("tiny-inbox-reserve")),
    Mutant("the inbox reserve has no end", ADMISSION,
           ">= reserve:", "> reserve:", trace("tiny-inbox-reserve")),
    Mutant("mail expires unread in silence", WRITER,
           "self._context.emit(event)", "pass", trace("tiny-unread")),
    Mutant("evicted mail never gets another turn", "core/contact/mail.py",
           "self.cursor.rewind_by(self._context.now + self._timing.longest_wait_ms)", "pass",
           trace("tiny-retries")),
    Mutant("every contact starts at the same mail", CUSTODY,
           "self.relay_from = record.serial", "pass", trace("tiny-short-contacts")),
    Mutant("trim forgets the stub", STORE,
           "islice(by_age, excess):\n                        self.advance(record.id, MailState.CLOSED)",
           "islice(by_age, excess):\n                        self.remove(record.id)", trace("tiny-trims")),
    Mutant("done forgets the stub", CUSTODY,
           "self._writer.advance(id, MailState.CLOSED)",
           "self._store.remove(id); self._writer.dirty = True", LOCKSTEP),
    Mutant("done leaves mail in the inbox", CUSTODY,
           "self._writer.advance(id, MailState.CLOSED)", "pass", FLEETS, "shown twice"),
    Mutant("trim takes the inbox", STORE,
           "in (MailState.RELEASED, MailState.CARRIED):",
           "in (MailState.RELEASED, MailState.CARRIED, MailState.INBOX):",
           trace("tiny-trims")),
    Mutant("trim takes carried mail before released", STORE,
           "in (MailState.RELEASED, MailState.CARRIED):", "in (MailState.CARRIED, MailState.RELEASED):",
           trace("tiny-trims")),
    Mutant("Holding counts as an ack", CUSTODY,
           "settle(contact.mail.outbox.meant_by(id))",
           "settle(id); self._store.release(id)",
           CUSTODIANS, "has no holder"),
    # Time
    Mutant("mail expires a millisecond early", "core/ages.py",
           "age_ms > lifetime_ms", "age_ms >= lifetime_ms", trace("tiny-inbox")),
    Mutant("mail is purged a millisecond late", STORE,
           "self.born + self.lifetime_ms + 1 +", "self.born + self.lifetime_ms + 2 +", trace("tiny-inbox",
           "sqlite")),
    Mutant("expired mail is never purged", CUSTODY,
           "expired = self._writer.purge()", "expired = []", FLEETS, "expired mail is stored"),
    Mutant("expired mail is taken in", ADMISSION, "if obs.expired:", "if False:", trace("tiny-inbox")),
    Mutant("the recipient's stub has no grace", ADMISSION,
           "self._context.limits.stub_grace_ms", "0", trace("real-inbox")),
    Mutant("ages wrap round", "core/ages.py",
           "min(now - born, U64_MAX)", "(now - born) & U64_MAX", trace("tiny-extremes")),
    Mutant("time may go backwards", "core/context.py",
           "if now > self.now:", "if True:", LOCKSTEP),
    Mutant("reassembly takes no time", "core/fragments.py",
           "age_at(partial.head_at - obs.age_ms, now)", "obs.age_ms", trace("tiny-fragments-in")),
    Mutant("next_poll forgets resends", "core/contact/due.py",
           "timers.append(self._later[0][0])", "pass", LOCKSTEP, "poll "),
    Mutant("next_poll never sleeps", "core/timers.py",
           "if at > after and (", "if (", FLEETS, "polls that do nothing"),
    # Facts
    Mutant("mail in a summary", "core/gossip.py",
           "ids = list(heard)[-room:]", "ids = [*heard, *self._store.mail_ids(self._context.now)][-room:]",
           trace("tiny-custody")),
    Mutant("the salt never changes", "core/gossip.py",
           "(self.salt + 1) & U32_MAX", "self.salt", trace("tiny-facts")),
    Mutant("an ack removes the fact", "core/contact/facts.py",
           "if self.outbox.settle(id):",
           "if self.outbox.settle(id) and not self._store.remove(id):",
           FLEETS, "a fact was lost"),
    Mutant("the smallest age wins within an observer", "core/belief.py",
           "key=lambda obs: (obs.seq, obs.id)", "key=freshness", trace("tiny-beliefs")),
    Mutant("a Pack that was refused is answered as stored", "core/contact/sync/answers.py",
           "fact.id not in kept for", "False for", ANSWERS),
    Mutant("mail in a sync digest", "stores/memory.py",
           "self._bodies[id] = obs, born",
           "self._bodies[id] = obs, born; obs.dest and self._spans.update(id, +1)",
           ANSWERS),
    Mutant("probing stops short", "core/contact/sync/search.py",
           "self._to_probe.append(part)", "pass", OLD_FACTS, "never agreed"),
    Mutant("optional frames go to a plain node", "core/contact/negotiation.py",
           "self.dialect is SYNC or self._digests_to_try > 0", "self._context.has_sync",
           FLEETS, "went to a plain node"),
    # Frames and contacts
    Mutant("an Obs may pass the MTU", "core/fragments.py",
           "if HEADER + len(encoded) <= mtu:", "if len(encoded) <= mtu:", trace("tiny-fragments-out")),
    Mutant("a fragment may pass the MTU", "core/fragments.py",
           "_OVERHEAD = HEADER + ID_BYTES + 3", "_OVERHEAD = 3", OLD_FACTS, "above the MTU"),
    Mutant("a Pack drops signatures", STORE,
           "fact.to_bytes())", "__import__('dataclasses').replace(fact, sig=None).to_bytes())",
           OLD_FACTS, "a signature was changed"),
    Mutant("the store drops signatures", "core/observation.py",
           "self.dest, self.sig, self.id)", "self.dest, None, self.id)", trace("tiny-facts")),
    Mutant("joined fragments are not checked", "core/fragments.py",
           "if obs.id != frag.id:", "if False:", trace("tiny-fragments-in")),
    Mutant("trailing bytes are taken", "core/wire.py", "reader.finish()\n    return frame", "return frame",
           vectors("frames")),
    Mutant("a Pack may hold mail", "core/wire.py", "if fact.dest is not None:", "if False:", vectors("sync")),
    Mutant("malformed frames go unreported", INTAKE,
           "self._report(addr, Malformed())", "pass", CORPUS),
    Mutant("frames of another version go unreported", INTAKE,
           "self._report(addr, VersionMismatch(error.version))", "pass", FLEETS, "was not reported"),
    Mutant("a second sender is believed", INTAKE,
           "elif contact.peer != sender:", "elif False:", trace("tiny-rejections")),
    Mutant("a Busy frame counts as sent", "core/scheduler.py",
           "except Busy:", "except ZeroDivisionError:", trace("tiny-busy")),
    Mutant("one peer is always served first", "core/scheduler.py",
           "self._contacts.move_to_back(contact)", "pass", trace("tiny-busy")),
    Mutant("waiting peers never get a turn", "core/contact/table.py",
           "if senior.timing.turn_end > now:", "if True:", trace("real-turns")),
    # Private mail
    Mutant("a letter is not bound to its sender", POST + "envelope.py",
           'observer, to, label.to_bytes()', 'to, label.to_bytes()', post("vectors", "envelopes")),
    Mutant("mail goes plain for want of a record", POST + "sender.py",
           'raise self._no_key(to, "its record', 'return None; (to, "its record',
           post("private", "mail_for_a_robot_whose_record_is_lacking_is_not_sent_plain")),
    Mutant("a tail is stored with no room for its head", POST + "sender.py",
           "2 if part is Part.TAIL else 1", "1",
           post("long_mail", "a_sender_with_room_for_one_half_stores_neither")),
    Mutant("a joined message keeps its place in the queue", POST + "sorter.py",
           "store.refile_mail(head.id, born, now)", "pass",
           post("long_mail", "it_shows_once_when_whole_also_to_a_reader_that_is_past_its_first_half")),
    Mutant("a full inbox refuses the second half", ADMISSION,
           "if filing.completes else nullcontext()", "if False else nullcontext()",
           post("long_mail", "an_inbox_that_is_full_of_first_halves_takes_the_second")),
    Mutant("a half passes the quota though nothing waits for it", ADMISSION,
           "if filing.completes else nullcontext()", "if filing.spent else nullcontext()",
           post("long_mail", "heads_for_a_tail_that_has_gone_keep_to_the_quota")),
    Mutant("any head can claim a tail", POST + "halves.py",
           "(half.observer + (", "(bytes(ID_BYTES) + (",
           post("long_mail", "another_members_head_cannot_claim_a_tail")),
    Mutant("a keeper hands its board's mail on", POST + "router.py",
           "return not self.stays_here(record)", "return True",
           post("boards", "its_keeper_opens_it_keeps_it_and_hands_it_over_plain")),
    Mutant("an unproved ack closes an envelope", CUSTODY,
           "not router.needs_proof(record)", "True",
           post("private", "during_an_upgrade_an_unproved_ack_of_an_envelope_only_releases")),
    # The recipient
    Mutant("a full inbox awaits nothing", INBOX + "waiting.py",
           "awaited is not None and number <= awaited.highest", "False",
           inbox("order", "a_full_inbox_takes_what_it_is_waiting_for")),
    Mutant("a newcomer stays ahead of what it passes", INBOX + "order.py",
           "Passing.BEHIND_OTHERS if earlier else ", "",
           inbox("order", "a_newcomer_goes_behind_the_earlier_mail_that_it_passes")),
    Mutant("a wait does not count downtime", INBOX + "waiting.py", " - missed_ms", "",
           inbox("order", "a_wait_ends_on_time_though_the_service_is_down[cut_power]")),
    Mutant("withheld mail is overtaken silently", INBOX + "lateness.py",
           "if self._store.downtime is None:", "if True:",
           inbox("order", "mail_that_is_withheld_after_a_reboot_says_when_it_was_overtaken_meanwhile")),
    Mutant("ages decide between two streams", INBOX + "lateness.py",
           "latest.stream == entry.rank.stream", "True",
           inbox("order", "a_restored_sender_starts_afresh_and_keeps_its_order")),
    Mutant("a failed done makes mail unseen", INBOX + "queue.py", "is_in_doubt or record", "record",
           inbox("calling_back", "a_done_that_failed_does_not_make_mail_unseen_again")),
    Mutant("a board is handed a topic all at once", INBOX + "boards.py",
           "first is None or first >=", "True or first >=",
           inbox("keeper", "a_board_gets_a_topic_in_order_over_a_wire_that_loses_and_urgent_mail_at_once")),
    # Signatures
    Mutant("Packs are not checked", INTAKE, "if self._context.guard:", "if False:",
           stack("forgeries", "a_forgery_earns_no_ack_and_spoils_no_pack")),
    Mutant("a frame may name any sender", INTAKE, "if event.proven == sender else", "if True else",
           stack("forgeries", "an_ack_in_the_recipients_name_closes_nothing")),
    Mutant("the version is not signed", "robot/identity/signatures.py",
           "bytes((version, SigAlgo.ED25519))", "bytes((1, SigAlgo.ED25519))",
           "tests/identity/test_vectors.py::test_signatures"),
    Mutant("an old record replaces a later one", "robot/identity/roster.py",
           "return other is None or (", "return True or (", "tests/identity/test_vectors.py::test_rosters"),
    Mutant("a keeper vouches for any name", "robot/identity/guard.py",
           " and source.peer == obs.observer:", ":",
           stack("wires", "a_keeper_vouches_for_nothing_that_its_board_says_in_another_name")),
    Mutant("a later stamp is no defence against staleness", "robot/identity/witnesses.py",
           " and one.stamp >= stamp", "",
           stack("stale_mail", "a_sender_that_is_restored_from_a_disk_image_still_gets_through")),
    # Time
    Mutant("stamps are not read", "core/belief.py", "if run[-1].stamp is None:", "if True:",
           stack("fleet_time", "a_robot_that_was_off_brings_no_old_value_back")),
    Mutant("stamps are not corrected", TIME + "provisional.py", "if shift_ms else ()", "if False else ()",
           stack("fleet_time", "network_time_corrects_them_too_before_any_meeting")),
    Mutant("any clock is followed", TIME + "fleet_time.py", "if lead > reachable:", "if False:",
           stack("fleet_time", "a_wild_clock_is_named_and_comes_back_once_it_is_mended")),
    Mutant("mail goes before the peer's time", "core/scheduler.py",
           "if not self._clocks.holds_mail(contact):", "if True:",
           stack("downtime", "nor_after_nights_that_a_peer_timed")),
    Mutant("late network time is not awaited", TIME + "timeline.py",
           "waiting = (*CARRIED, *INBOX)", "waiting = ()",
           stack("downtime", "an_order_is_never_shown_after_a_night_that_a_clock_timed")),
    Mutant("new mail waits with the old", TIME + "withholding.py",
           "if record.serial > self._last_serial or ", "if ",
           stack("downtime", "mail_that_comes_after_the_night_is_neither_held_up_nor_charged_for_it")),
    # Named handshakes and twins
    Mutant("a link key is not compared", GATE, "(record.serial, record.keys.link) == (said.serial, link_key)",
           "record.serial == said.serial", named("its_own_keys_under_anothers_name_are_refused")),
    Mutant("a removal ends no session", SEALED + "sealer.py", "self._sessions.dismiss(session)", "pass",
           named("a_removal_leaves_other_sessions_alone")),
    Mutant("anonymous peers outlast the upgrade", GATE, "not self._members.upgrade.has_ended", "True",
           stack("refusal", "a_robot_that_the_upgrade_left_behind_needs_its_invite")),
    Mutant("forged stamps silence an instance", SEALED + "greetings.py", "if self.is_named(greeting):",
           "if False:", named("it_cannot_keep_two_robots_apart_once_it_is_silent")),
    Mutant("a refused Accept is read again", SEALED + "handshake.py",
           "if state.refusal and reply == state.refusal.reply:", "if False:",
           named("a_refused_robot_costs_one_key_exchange_a_minute")),
    Mutant("an older life is not pinged", SEALED + "sealer.py", "self._sessions.ping(session, self._now)",
           "pass", named("an_idle_peer_is_asked_whether_it_still_runs_when_another_life_of_it_appears")),
    Mutant("clocks are taken to agree", SIGHTINGS, "_SECOND = 990", "_SECOND = 1000",
           stack("twins", "nor_when_its_fast_clock_says_that_it_began_before_its_last_life_ended")),
    Mutant("one return makes twins", SIGHTINGS, "any(branch.came_back for branch in since)", "bool(since)",
           stack("twins", "nor_when_it_goes_back_to_an_image_of_its_disk")),
    Mutant("a delayed life comes back", SIGHTINGS, "span.alive_at > other.began_by for", "True for",
           named("lives_that_are_proved_out_of_order_do_not_seem_to_take_turns")),
    Mutant("a backup keeps its descent", "robot/identity/life.py", "if may_be_a_copy and", "if False and",
           stack("twins", "nor_when_two_backups_are_restored_in_turn")),
    # When the roster changes
    Mutant("late unsigned facts are signed", "robot/identity/plan.py",
           "return cls(old_facts=last_fact, old_mail=last_mail, has_mail=last_mail > 0, through=last_fact)",
           "return cls(old_facts=999, old_mail=last_mail, has_mail=last_mail > 0, through=999)",
           stack("upgrade", "what_comes_unsigned_in_its_name_after_its_keys_is_never_signed")),
    Mutant("old signatures are believed", "robot/identity/review.py",
           "if len(signers) == 1 and not is_in_doubt:", "if len(signers) == 1:",
           stack("upgrade", "an_old_signature_is_believed_only_if_it_is_right")),
    Mutant("facts go out during a pass", "core/scheduler.py", "and outflow.holds_facts():",
           "and False:", stack("upgrade", "on_a_full_disk_the_pass_waits_and_no_fact_goes_out_meanwhile")),
    Mutant("mail is handed on before it is signed", "robot/identity/review.py", "self._plan.old_mail > 0",
           "False", stack("upgrade", "mail_is_not_handed_on_unsigned_while_its_sender_signs_it")),
    Mutant("an old log covers a new signature", "robot/bookmarks.py", "self._logs.revise(serial)",
           "pass", stack("upgrade", "a_bookmark_does_not_hide_a_fact_that_is_signed_after_it_has_passed")),
    Mutant("a contact covers a new signature", "core/contact/sync/asker.py",
           "self._coverage.note_revised(serial)", "pass",
           stack("upgrade", "a_bookmark_does_not_hide_a_fact_that_is_signed_after_it_has_passed")),
    Mutant("a rollback forgets what is kept back", "service/store.py", "self.kept_back.roll_back()",
           "pass", stack("upgrade", "a_signed_copy_that_a_failed_flush_takes_back_comes_again")),
    Mutant("a restart forgets the bookmarks", "robot/identity/membership.py", "if activity.running:",
           "if False:", stack("upgrade", "a_restart_after_the_upgrade_costs_no_bookmark")),
    Mutant("any invite makes an heir", "robot/members.py", " and record not in self._heard.values()",
           "", stack("removal", "a_robot_that_hears_of_a_removal_and_joins_before_its_pass_is_no_heir")),
    Mutant("a found robot is its own heir", "robot/identity/plan.py", "if members.me in removed:",
           "if False:",
           stack("removal", "a_robot_that_is_found_again_is_no_heir_to_what_the_thief_wrote_on_it")),
    Mutant("an heir signs any stamp", "robot/identity/fates.py",
           "(fact.stamp or 0) <= CEILING_MS and ", "",
           stack("removal", "an_heir_signs_rules_but_no_other_fact_of_tines_and_no_unbeatable_stamp")),
    Mutant("the thief keeps custody", "robot/identity/revisions.py", "carrier in plan.suspects or ",
           "", stack("removal", "mail_is_taken_back_unless_an_honest_robot_is_known_to_have_it")),
    Mutant("a thief's grave stands", "robot/retention/keeper.py", "self._floors.pardon(observers)",
           "pass", stack("removal", "a_value_that_was_dropped_because_the_thief_had_beaten_it_comes_back")),
    Mutant("a thief's floor stands", "robot/retention/keeper.py", "self._floors.lift(topic)", "pass",
           stack("removal", "a_value_that_was_dropped_because_the_thief_had_beaten_it_comes_back")),
    Mutant("records wait their turn", "core/scheduler.py", "if self._context.first_facts and (",
           "if False and (",
           stack("records", "an_old_removal_gets_through_a_robot_that_would_take_no_other_fact")),
    Mutant("junk counts beyond a share", "robot/retention/census.py",
           "self._is_in_use(series.topic) or ", "True or ",
           stack("records",
                 "a_flood_on_the_topics_of_tines_is_cut_to_its_share_and_takes_no_record_with_it")),
]
# fmt: on
