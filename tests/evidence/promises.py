"""What stands behind each promise of the README, by its title there."""

from typing import NamedTuple

from tests.evidence.checks import (
    PASSED,
    Bug,
    Check,
    Command,
    catching,
    model_checked,
    mutant,
    own_disks,
    proved,
    pytest,
    system,
    tested,
    tied,
)


class Evidence(NamedTuple):
    assumes: str
    checks: list[Check]


HONEST = "Every robot follows the protocol."
FLUSHES = "A flush that returns has saved everything."
CONTACTS = "A contact never spans a restart of either end, which holds for the links of tines."
CRYPTOGRAPHY = "Nobody breaks Ed25519, X25519, ChaCha20-Poly1305 or BLAKE2."

STORMS = pytest("stack/storms::the_promises_hold_through_a_storm_and_all_arrives_after_it")
TRACES = pytest(
    "traces/traces::impl_replays_trace", "differential/lockstep::impl_keeps_step_with_the_reference"
)


def in_storms(what, bug, caught_by):
    scope = f"Whole robots, in seeded storms of loss, partitions, power cuts and wipes: {what}"
    return tested(scope, STORMS, Bug(bug, pytest(f"stack/storms::{caught_by}")))


PROMISES = {
    "Mail is not lost": Evidence(
        f"{HONEST} {FLUSHES} {CONTACTS} No clock runs fast.",
        [
            proved(
                "By induction in z3, for any number of robots, with loss, crashes, wipes and spares",
                "custody",
                "A carrier acks before its flush, and others",
            ),
            model_checked(
                "Up to 5 robots or 2 messages, with loss, crashes, failed flushes, wipes, expiry and spares",
                "custody expiry two-messages wiped-carrier spares spares-mixed",
                "ack-before-flush",
                "A carrier acks before its flush",
            ),
            tied("`Custody` and `Spread`", "A spare earns a custody ack, and others", "stack/model"),
            in_storms(
                "every message has a custodian",
                "A carrier acks any copy",
                "a_carrier_that_acks_any_copy_is_caught",
            ),
            tested(
                "Real services under loss and `kill -9`: `tines audit` and TLC both accept their journals",
                Command("python -m tests.soak.soak --seconds 25 --kills 12", r"^(kills +\d+)"),
                Bug("Services ack what they have not kept, and others", system("soak/checker")),
            ),
        ],
    ),
    "Mail arrives once a path opens": Evidence(
        f"{HONEST} Crashes stop, the meetings recur, each robot on the path carries and has room, and the"
        " mail does not expire first. No 1.0 robot on the path follows one that has handed custody on.",
        [
            model_checked(
                "Up to 4 robots and 1 message, whose custody may first go astray. Its receipt comes back too",
                "delivery connected",
                "never-hold-again",
                "A robot never holds again what it has handed on",
            ),
            in_storms(
                "all arrives once the links heal", "Mail is never offered", "mail_that_never_moves_is_caught"
            ),
        ],
    ),
    "Mail is shown once": Evidence(
        f"{FLUSHES} The recipient is not wiped, or restored from a backup.",
        [
            model_checked(
                "Up to 3 robots and 1 message, with crashes, expiry and understated ages",
                "custody ages outcomes",
                "show-before-flush",
                "Mail is shown before it is flushed",
            ),
            tested(
                "The library gives the reference's events and stores", TRACES, mutant("done forgets the stub")
            ),
            tested("Mail that expires unread is reported", TRACES, mutant("mail expires unread in silence")),
            tested(
                "`tines audit` finds no fault in the journals of storms",
                pytest("audit/storms"),
                Bug(
                    "A robot breaks each of the audit's three rules",
                    pytest("audit/rules::a_planted_bug_is_a_violation"),
                ),
            ),
        ],
    ),
    "Expired mail is not shown": Evidence(
        "A clock or a peer timed each power-off, and was right. Time on the air is not counted.",
        [
            model_checked(
                "1 message and 2 power-offs, with two clocks that may be wrong, and a peer",
                "ages downtime",
                "ignore-rtc",
                "The real-time clock is ignored",
            ),
            catching("Robots that are off for a night", "late network time is not awaited"),
            in_storms("no mail is shown late", "Ages are not counted", "mail_that_is_shown_late_is_caught"),
            tied("`Downtime`", "A rebooted peer is believed, and others", "ties/downtime"),
        ],
    ),
    "Mail keeps its order": Evidence(
        "Both ends have keys. Urgent mail may overtake, and a wait lasts half of the remaining life at most.",
        [
            model_checked(
                "3 messages on one topic, with any 2 of urgency, a cancel, an expiry, a restart and a wipe",
                "order",
                "never-late",
                "Overtaken mail does not say that it is late",
            ),
            tested(
                "A real robot hands out what the reference's recipient does",
                pytest("differential/recipient", marks="oracle"),
                Bug("A rule of order is broken", pytest("differential/recipient", marks="planted")),
            ),
            tied("`Order`", "Urgent mail lets others through, and more", "ties/order"),
        ],
    ),
    "The sender is told the truth": Evidence(
        f"{CRYPTOGRAPHY} Sender and recipient follow the protocol, and other members may forge."
        " For `cancelled`, the recipient is not wiped, and the sender is not copied while the message waits.",
        [
            proved(
                "By induction in z3, for any number of messages, restarts and forgers, if no mail waits",
                "receipts",
                "Anyone may write a receipt, and others",
            ),
            model_checked(
                "Up to 2 messages and a forger, with a sender that is wiped, restored or cloned",
                "outcomes outcomes-restored outcomes-board outcomes-waiting",
                "ack-is-delivered",
                "A carrier's ack counts as delivery",
            ),
            in_storms(
                "no outcome is false", "The sender reports a false outcome", "a_false_outcome_is_caught"
            ),
            tied("`Receipts`", "A stream of numbers outlives a restart, and others", "ties/receipts"),
        ],
    ),
    "A file arrives whole": Evidence(
        f"{HONEST} {FLUSHES} For arrival, the faults stop and the carriers have room.",
        [
            model_checked(
                "1 file of up to 3 blocks and 4 robots, with crashes and eviction",
                "files files-in-parts",
                "show-a-part",
                "A file is shown before it is whole",
            ),
            catching(
                "A file crosses a carrier, and each step is held to the rules", "blocks are never synced"
            ),
            tied(
                "`Files` and `Blocks`",
                "A file is called whole before its flush, and others",
                "ties/files",
                "ties/blocks",
            ),
        ],
    ),
    "Facts reach everyone": Evidence(
        f"{HONEST} The links heal, and hashes do not collide.",
        [
            model_checked(
                "Up to 3 robots and 2 facts, with loss, unequal room and peers that lack a feature",
                "gossip sync features company bookmark",
                "one-round",
                "Two robots compare only once",
            ),
            in_storms(
                "all end with the same facts",
                "Facts are not passed on",
                "facts_that_do_not_spread_are_caught",
            ),
            tied(
                "the five models",
                "A search stops short, and others",
                *(f"ties/{name}" for name in ("gossip", "sync", "features", "company", "bookmark")),
            ),
        ],
    ),
    "Robots agree": Evidence(
        "The facts were written by the service or by a board with keys, and so have stamps. A restored backup"
        " is detected, and may reorder writes that had not yet left it.",
        [
            model_checked(
                "Up to 3 robots or 3 writes on one topic, with a power-off or a wild clock",
                "stamps stamps-wild fleet-time",
                "order-by-age",
                "Facts are ordered by age",
            ),
            tested(
                "Days of shifts, with wipes, restored cards and wrong clocks",
                pytest("stack/agreement::all_agree_and_a_write_beats_what_it_has_seen"),
                Bug(
                    "A write is not stamped above what it replaces, and others",
                    pytest("stack/agreement::a_planted_bug_is_caught"),
                ),
            ),
            tied(
                "`Stamps` and `FleetTime`",
                "One wrong clock drags the fleet, and others",
                "ties/stamps",
                "ties/fleet_time",
            ),
        ],
    ),
    "Nobody can speak as another": Evidence(
        f"{CRYPTOGRAPHY} The fleet has keys, and any upgrade from 1.0 has ended. A robot speaks for"
        " the board on its wire, and an heir for a removed robot.",
        [
            model_checked(
                "2 robots and a thief who has one member's keys, with symbolic cryptography",
                "handshake removal upgrade-cut-short",
                "any-member-signs",
                "Any member's signature will do",
            ),
            catching("A member forges facts, mail, acks and records", "Packs are not checked"),
            tied(
                "`Membership` and `Handshake`",
                "Any member's signature will do, and others",
                "ties/membership",
                "ties/handshake",
            ),
        ],
    ),
    "Mail is private": Evidence(
        f"{CRYPTOGRAPHY} Both ends have keys. A carrier still sees the sender, recipient, size and lifetime."
        " A serial wire is not sealed.",
        [
            model_checked(
                "2 robots and a thief, who cannot work out the key of their session",
                "handshake",
                "no-ee",
                "The handshake leaves out its ephemeral keys",
            ),
            in_storms(
                "no carrier holds another's words", "Mail goes plain", "mail_that_goes_plain_is_caught"
            ),
            in_storms(
                "no frame can be read on the air",
                "A link does not encrypt",
                "a_link_that_does_not_encrypt_is_caught",
            ),
        ],
    ),
    "A stolen robot can be shut out": Evidence(
        f"{CRYPTOGRAPHY} The fleet's folder is safe. A robot refuses the thief only once the word has reached"
        " it, and takes back only mail whose body it still has.",
        [
            model_checked(
                "Up to 3 robots and a thief, on IP links and on the radio",
                "handshake removal signed-mail radio-keys",
                "never-take-back",
                "Mail that the thief took stays with it",
            ),
            catching("Removals, also in storms", "the thief keeps custody"),
            tied(
                "`SignedMail` and `RadioKeys`",
                "Mail is never taken back, and others",
                "ties/signed_mail",
                "ties/radio_keys",
            ),
        ],
    ),
    "A power cut loses nothing that was confirmed": Evidence(
        "The disk keeps what it has synced. A bit of flash reads the same each time.",
        [
            tested(
                "Real services, on disks that lose or tear what was not synced",
                own_disks("durability/power_cut::power_cuts_break_no_promise"),
                Bug(
                    "Commits are not synced",
                    own_disks("durability/power_cut::the_checker_catches_unsynced_commits"),
                ),
            ),
            tested(
                "The C core on simulated flash, with a torn cut at every program and erase",
                system("board/flash::a_node_keeps_its_promises_through_any_power_cut"),
                Bug("A flush is skipped, and others", system("board/flash::a_planted_bug_is_caught")),
            ),
            tested(
                "Kills and power cuts at commits and syncs, with signing, spares and files",
                pytest("endurance/crashes::a_seed_passes_and_is_not_run_again"),
                Bug(
                    "A store loses mail, or shows it twice or late",
                    pytest(
                        "endurance/crashes::mail_that_is_lost_or_shown_twice_is_caught",
                        "endurance/crashes::mail_that_outlives_a_timed_power_off_is_caught",
                    ),
                ),
            ),
        ],
    ),
    "Memory and disk stay bounded": Evidence(
        "The fleet has a bounded number of members. Memory that only SQLite holds is not measured.",
        [
            tested(
                "Storms with small quotas",
                pytest("stack/retention::the_promises_hold_through_a_storm_with_small_quotas"),
                Bug("A rule of retention is broken", pytest("stack/retention::a_planted_bug_is_caught")),
            ),
            tested(
                "90 simulated days of five robots, at six rounds of work a day and with quotas lowered",
                Command(
                    "python -m tests.endurance.days --rounds 6 --folder build/evidence",
                    r"^(days +\d+|faults +\d+)$",
                ),
                Bug(
                    "A leak in memory, and one on disk",
                    pytest("endurance/days::a_leak_in_memory_and_one_on_disk_are_caught_and_named"),
                ),
            ),
        ],
    ),
    "Microcontrollers follow the same protocol": Evidence(
        "The compilers and QEMU are right. It has not been tried on hardware.",
        [
            tested(
                "The C core replays the reference's traces, on the host and on an emulated Cortex-M4F",
                system("firmware/replay::every_file_replays"),
                Bug(
                    "Mail is acked before its flush, and others",
                    system("firmware/replay::replay_fails_on_a_planted_bug"),
                ),
            ),
        ],
    ),
    "Wire": Evidence(
        "1.0 is the only earlier release.",
        [
            tested(
                "Real services of 1.0 and of this release send, carry and receive for each other",
                system("release/fleets::either_version_sends_carries_and_receives"),
                Bug("The wire version changes", system("release/fleets::a_change_to_the_wire_is_caught")),
            ),
        ],
    ),
    "Identity": Evidence(
        "BLAKE2s is not broken.",
        [catching("Ids and frames that were pinned in 1.0", "an id leaves out its recipient")],
    ),
    "API": Evidence(
        "A program uses only the names and commands that the manual shows.",
        [
            tested(
                "The public names, examples, commands and options of 1.0, against this release",
                system("release/names::no_name_has_gone_or_changed", "release/examples"),
                Bug("A name is changed", system("release/names::a_break_is_caught_and_an_addition_is_not")),
            ),
            tested(
                "A store that overrides no optional method keeps the contract",
                pytest("stores/conformance::our_stores_and_one_that_overrides_nothing_conform"),
                Bug(
                    "A store keeps no stubs, and others",
                    pytest("stores/conformance::a_planted_bug_is_caught"),
                ),
            ),
        ],
    ),
    "Stored data": Evidence(
        "The data is not damaged.",
        [
            tested(
                "This release opens homes that a real 1.0 has just written",
                system("release/homes::it_shows_all_that_1_0_showed_and_carries_on"),
                Bug("The migration loses data", system("release/homes::a_loss_is_caught")),
            ),
            tested(
                "A power cut at any sync of the migration leaves one format whole",
                own_disks("durability/migration::a_power_cut_at_any_sync_leaves_one_format_whole"),
                Bug(
                    "The version is committed apart from its step",
                    own_disks(
                        "durability/migration::the_checker_catches_a_version_that_is_committed_apart_from_its_step"
                    ),
                ),
            ),
        ],
    ),
    "Local behaviour": Evidence(
        "The MTU is at least 85 bytes. That mail has a holder is the first promise on this page.",
        [
            proved(
                "In z3, for every MTU: the frames of the basic profile and of sync fit",
                "arithmetic",
                "A length takes one byte, and others",
            ),
            model_checked(
                "3 robots and 2 facts: only a trim removes a fact",
                "gossip",
                "ack-drops-fact",
                "An ack removes the fact",
            ),
            in_storms("every frame fits its MTU", "A frame is too long", "a_frame_above_the_mtu_is_caught"),
        ],
    ),
    "Signatures": Evidence(
        "Each robot of a 1.0 fleet is given its new invite in the end.",
        [
            tested("The library carries signatures untouched", TRACES, mutant("the store drops signatures")),
            tested(
                "A fleet of real 1.0 services is upgraded in any order",
                system("release/upgrade::any_order_loses_nothing_and_ends_by_itself"),
                Bug(
                    "Old facts stay unsigned",
                    system("release/upgrade::old_facts_that_stay_unsigned_are_caught"),
                ),
            ),
        ],
    ),
}

# They stand behind no one promise, but say how far the checks above can be trusted.
STRENGTH = [
    tied(
        "the other three models",
        "A replayed packet opens twice, and others",
        "ties/radio_session",
        "ties/radio_stream",
        "ties/reports",
    ),
    tested(
        "The share of each package's branches that runs while a model or the reference is the judge",
        Command("python -m tests.evidence.oracles", r"^(\w+ +[\d,]+ of +[\d,]+ branches, .*)$"),
        Bug("Under 90% of the core", pytest("evidence/evidence::too_little_of_the_core_fails")),
    ),
    tested(
        "A small sample of generated mutants stays dead. The scores come from the longer campaigns below",
        Command("python -m tests.mutants.python.ci", r"^all +(\d+ of \d+ killed)"),
        Bug(
            "The tests are weak, or fail by chance",
            Command("pytest -q -m system tests/mutants/python/checks.py", PASSED),
        ),
    ),
    proved(
        "In CrossHair, on the real functions: varints, ages, expiry, custody and the order of facts",
        "contracts",
        "A stub gets no grace, and others",
    ),
]
