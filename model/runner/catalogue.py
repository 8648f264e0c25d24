"""The checks that `make model`, `model-deep` and `model-long` run. model/README.md says what each shows."""

from model.runner import file_catalogue, identity_catalogue, mail_catalogue, radio_catalogue, report_catalogue
from model.runner.bounds import (
    FAULTS,
    bookmark,
    company,
    custody,
    custody_constants,
    delivery,
    features,
    gossip,
    ring,
    sync,
)
from model.runner.checks import Check
from model.runner.time_bounds import A_NIGHT_BEHIND, downtime, fleet_time, stamps

_UNTIMED = ["part", "forget", "full", "trim", "done", "drop", "crash", "flush"]
# A frame that is never handled is a lost one, so only liveness needs the step that removes it.
# Wipes multiply the states, so they have checks of their own.
_EVERY = [fault for fault in FAULTS if fault not in ("loss", "wipe", "wipe-sender")]
_APART = [{0, 1}, {2}]
_PATHS_OF_THREE = ["ac", "abc", "bc"]
_ROOM = "ab ac bc"

_three = custody("custody", custody_constants(3, _UNTIMED))
_ages = custody("ages", custody_constants(2, ["expiry", "off", "crash", "done"], lifetime=1, grace=1))
_expiry = custody("expiry", custody_constants(3, ["expiry", "off", "holding"]), eager=True)
_mixed = delivery("delivery", 3, _PATHS_OF_THREE, ["loss"], "mixed")
# It takes a fourth node, off the path, for custody to go astray.
_epidemic = delivery("epidemic", 4, ["abd"], [], "epidemic")
_exchange = delivery("full-stores", 2, ["ab"], ["loss", "done"], "mixed", routes=["ab", "ba"], bodies=1)
_ring = ring("wiped-carrier", "abcdb", ["wipe"], wiped="b")
# A sender acks none of its own mail, so it takes two carriers for custody to go back and forth.
_carriers = ring("two-carriers", "abcb", ["part", "trim", "crash"])
_features = features("features")
_gossip = gossip("gossip", [{0, 1}, set(), {2}])
_sync = sync("sync", _APART, [])
_company = company("company", _ROOM, [_ROOM, _ROOM])
_rejoin = company("company-rejoin", _ROOM, ["ac", "ab", "ab"])
_lag = company("company-lag", _ROOM, ["ab ac", "ab ac"], ["cut", "lag", "round"])
_fleet_time = fleet_time("fleet-time", 3, new="ab", clocked="c", restarts=0)
_nights = fleet_time("fleet-time-nights", 3, new="ab", clocked="c", restarts=1, long=True)
_shifts = stamps("stamps", 2, clocked="a", write=2, tick=2, off=1)
_newcomer = stamps("stamps-newcomer", 2, new="a", write=3, tick=1)
_wild = stamps("stamps-wild", 2, write=3, wild=1, trim=1)
_restored = stamps("stamps-restored", 2, new="a", write=2, tick=1, restore=1)
_downtime = downtime("downtime", power_offs=2, lengths=[0, 2], lifetime=1)
_bookmark = bookmark("bookmark", facts=2, faults=1, in_flight=1)
_twice = bookmark("bookmark-two-faults", facts=2, faults=2, in_flight=1)
_overtaken = bookmark("bookmark-reordered", facts=2, faults=1, in_flight=2)


def _with(*faults: str) -> Check:
    """Only the faults that a bug needs, so that its story has no others."""
    return custody("", custody_constants(3, faults))


QUICK = [
    _three,
    _ages,
    _expiry,
    custody("wiped-sender", custody_constants(3, ["part", "crash", "blind", "wipe-sender"]), eager=True),
    _carriers,
    _ring,
    _mixed,
    _exchange,
    _epidemic,
    _gossip,
    _sync,
    _features,
    _company,
    _fleet_time,
    _shifts,
    _downtime,
    _bookmark,
    _with("part").refuting("ack-any-duplicate", "AlwaysHeld", "ack_any_duplicate"),
    ring("", "abcb", ["part", "trim"]).refuting("trim-without-stub", "AlwaysHeld", "trim_without_stub"),
    _with("crash").refuting("ack-before-flush", "AlwaysHeld", "ack_before_flush"),
    _with("full").refuting("ack-when-full", "AlwaysHeld", "ack_when_full"),
    _with("part", "wipe-sender").refuting("ack-own-mail", "AlwaysHeld", "ack_own_mail"),
    _ring.refuting("frames-outlive-wipe", "AlwaysHeld", "frames_outlive_wipe"),
    _ages.refuting("silent-expiry", "NeverLeavesInSilence", "silent_expiry"),
    _ages.refuting("no-grace", "ArrivesOnce", "no_grace"),
    _ages.refuting("store-expired", "ExpiredNeverStored", "store_expired"),
    _ages.refuting("show-expired", "ExpiredNeverShown", "purge_late"),
    _ages.refuting("offer-expired", "ExpiredNeverOffered", "purge_late"),
    _ages.refuting("age-each-hop", "AgesAreLowerBounds", "age_each_hop"),
    _with().refuting("offer-closed", "ClosedNeverOffered", "offer_closed"),
    _mixed.refuting("released-is-silent", "CarrierDelivers", "released_is_silent"),
    _exchange.refuting("no-reserve", "CarrierDelivers", "no_reserve"),
    _epidemic.refuting("epidemic-releases", "AnyPathDelivers", "epidemic_releases"),
    _gossip.refuting("mail-in-summary", "MailNeverInSummary", "mail_in_summary"),
    _gossip.refuting("ack-drops-fact", "OnlyTrimRemovesFacts", "ack_drops_fact"),
    _gossip.refuting("fixed-salt", "Converges", "fixed_salt"),
    _sync.refuting("digest-unasked", "PlainHearsOnlyPlain", "digest_unasked"),
    _features.refuting("use-unlisted", "UsesOnlyWhatPeerHas", "use_all_on_any_notice"),
    _company.refuting("no-takeover-on-drop", "ReachesEveryone", "no_takeover_on_drop"),
    _company.refuting("no-takeover-on-end", "ReachesEveryone", "no_takeover_on_end"),
    _company.refuting("never-leave", "OnlyTheWriterOffers", "never_leave"),
    _fleet_time.refuting("unbounded-drag", "DragIsBounded", "unbounded_drag"),
    _shifts.refuting("order-by-age", "Agreement", "order_by_age"),
    stamps("", 2, new="a", write=1, off=1).refuting("offer-before-flush", "OneStamp", "offer_before_flush"),
    _bookmark.refuting("held-before-flush", "SharedWasFlushed", "held_before_flush"),
    _bookmark.refuting("lose-in-silence", "SkipsNothingWanted", "lose_in_silence"),
    *identity_catalogue.QUICK,
    *mail_catalogue.QUICK,
]

DEEP = [
    custody("every-fault", custody_constants(3, _EVERY), eager=True, long=True),
    custody("every-order", custody_constants(3, [*_UNTIMED, "holding"]), long=True),
    custody(
        "four-nodes",
        custody_constants(4, _UNTIMED),
        eager=True,
        long=True,
    ),
    custody(
        "two-messages", custody_constants(3, _UNTIMED, routes=["ac", "bc"], bodies=1), eager=True, long=True
    ),
    custody(
        "two-stubs",
        custody_constants(3, ["part", "trim", "expiry"], routes=["ac", "bc"], records=1),
        eager=True,
        long=True,
    ),
    custody("wipes", custody_constants(3, [*_UNTIMED, "blind", "wipe"]), eager=True, long=True),
    custody(
        "wipes-timed",
        custody_constants(2, ["expiry", "off", "done", "crash", "flush", "wipe"], lifetime=1, grace=1),
    ),
    custody(
        "wiped-sender-far",
        custody_constants(4, ["part", "crash", "blind", "wipe-sender"]),
        eager=True,
        long=True,
    ),
    delivery("full-inbox", 2, ["ab"], ["loss", "done"], "mixed", routes=["ab", "ab", "ba"], bodies=1),
    delivery("delivery-faults", 3, _PATHS_OF_THREE, ["loss", "part", "crash"], "epidemic", long=True),
    delivery("epidemic-far", 4, ["abcd"], [], "epidemic"),
    gossip("gossip-reordered", _APART, in_flight=2),
    gossip("gossip-radio", [{0, 2}, set()], ["radio"]),
    gossip("gossip-trim", [{0, 1}, set(), {2}], ["trim"], long=True),
    sync("sync-restart", _APART, ["part"], ["equals"], long=True),
    sync("sync-measured", _APART, ["part"], ["measured", "measured plain"], long=True),
    _rejoin,
    _lag,
    _overtaken,
    company("company-two-facts", _ROOM, ["ac"], ["cut"], writers="ab"),
    # c leaves d to b, which has left it to a.
    company("company-chain", "ab ad bc bd cd", ["ad", "bd"], ["cut"]),
    company("company-room", "ab ac ad bc bd cd", [], []),
    _nights,
    _newcomer,
    _wild,
    _restored,
    stamps("stamps-all-new", 2, new="ab", write=2, tick=2, off=1),
    stamps("stamps-wiped", 2, write=2, tick=1, wipe=1, wild=1, long=True),
    stamps("stamps-three", 3, write=2, tick=1, off=1),
    _with("part").refuting("ack-unless-offered", "AlwaysHeld", "ack_unless_offered"),
    _with("crash").refuting("send-before-flush", "AlwaysHeld", "send_before_flush"),
    _with("part", "holding").refuting("holding-releases", "AlwaysHeld", "holding_releases"),
    _ring.refuting("given-outlives-wipe", "AlwaysHeld", "given_outlives_wipe"),
    _with("trim").refuting("trim-inbox", "NeverLeavesInSilence", "trim_inbox"),
    _ages.refuting("purge-early", "AlwaysHeld", "purge_early"),
    _ages.refuting("show-before-flush", "ArrivesOnce", "show_before_flush"),
    _ages.refuting("done-before-flush", "ArrivesOnce", "done_before_flush"),
    _mixed.refuting("offer-once", "CarrierDelivers", "offer_once"),
    _sync.refuting("one-round", "EachKeepsWhatItCan", "one_round"),
    _sync.refuting("ignore-room", "GoesQuiet", "ignore_room"),
    _sync.refuting("never-hello-again", "GoesQuiet", "never_hello_again"),
    _sync.refuting("unhandled-hello", "NeverStuck", "unhandled_hello"),
    sync("", _APART, ["trim"], ["small"]).refuting("ignore-nonce", "EachKeepsWhatItCan", "ignore_nonce"),
    _features.refuting("use-unannounced", "PlainHearsOnlyNotices", "use_unannounced"),
    _features.refuting("reply-once", "AskersLearn", "reply_once"),
    _features.refuting("reply-only-with-use", "AskersLearn", "reply_only_with_use"),
    _features.refuting("always-ask", "NoticesStop", "always_ask"),
    company("", "ab bc", ["ac", "ac"]).refuting("ignore-serial", "ReachesEveryone", "ignore_serial"),
    _company.refuting("unlist-late", "ReachesEveryone", "unlist_late"),
    _lag.refuting("list-laggards", "ReachesEveryone", "list_laggards"),
    _lag.refuting("relist-too-soon", "ReachesEveryone", "relist_too_soon"),
    _rejoin.refuting("nonce-keeps-company", "ReachesEveryone", "nonce_keeps_company"),
    _rejoin.refuting("nonce-resets-serial", "ReachesEveryone", "nonce_resets_serial"),
    _fleet_time.refuting("one-source-twice", "DragIsBounded", "one_source_twice"),
    _fleet_time.refuting("no-ceiling", "LeavesHeadroom", "no_ceiling"),
    _fleet_time.refuting("back-on-any-two", "BackOnlyToTruth", "back_on_any_two"),
    _nights.refuting("short-reach-if-set", "TakesRightTime", "hour_if_synchronised"),
    _nights.refuting("stale-vouch", "TakesRightTime", "stale_vouch"),
    _restored.refuting("restore-keeps-ids", "OneStamp", "restore_keeps_ids"),
    _wild.refuting("stamp-by-clock", "SeenIsBeaten", "stamp_by_clock_alone"),
    _wild.refuting("trim-tombstone", "SeenIsBeaten", "trim_tombstone"),
    stamps("", 2, new="a", write=2, off=1, restore=1).refuting(
        "lower-at-reboot", "SeenIsBeaten", "lower_at_reboot"
    ),
    stamps("", 2, new="a", write=2, tick=2, restore=1).refuting(
        "correct-a-rewrite", "SeenIsBeaten", "rewrite_provisional"
    ),
    _shifts.refuting("no-correction", "TimedIsOrdered", "no_correction"),
    _newcomer.refuting("add-the-leap", "TimedIsOrdered", "add_the_leap"),
    _newcomer.refuting("final-in-contact", "TimedIsOrdered", "final_in_contact"),
    _downtime.refuting("evidence-deletes", "LiveMailIsKept", "evidence_deletes"),
    _downtime.refuting("ignore-rtc", "KnownLateIsWithheld", "ignore_real_time_clock"),
    _downtime.refuting("trust-rebooted-peer", "KnownLateIsWithheld", "trust_rebooted_peer"),
    _downtime.refuting("charge-later-mail", "LaterMailIsNotCharged", "charge_later_mail"),
    _downtime.refuting("charge-whole-timing", "LaterMailIsNotCharged", "charge_whole_timing"),
    _downtime.refuting("clocks-overrule", "PeerClearsLiveMail", "clocks_overrule"),
    # With no bug: each finds a case that the design cannot prevent.
    _fleet_time.refuting("wild-time-echoes", "NoEcho"),
    fleet_time("", 2, new="", clocked="b", restarts=1, errors=[A_NIGHT_BEHIND]).refuting(
        "slow-clock-steps-back", "BackOnlyToTruth"
    ),
    _restored.refuting("restore-reorders", "RestoreKeepsOrder"),
    _bookmark.refuting("answer-shares", "SharedWasFlushed", "answer_shares"),
    _bookmark.refuting("passed-over-shares", "SharedWasFlushed", "passed_over_shares"),
    _bookmark.refuting("offer-unflushed-log", "SkipsNothingWanted", "offer_unflushed_log"),
    _bookmark.refuting("log-outlives-restore", "SkipsNothingWanted", "log_outlives_restore"),
    _bookmark.refuting("earlier-log-counts-in-full", "SkipsNothingWanted", "earlier_log_counts_in_full"),
    _bookmark.refuting("offered-under-any-nonce", "SkipsNothingWanted", "offered_under_any_nonce"),
    _bookmark.refuting("progress-outlives-nonce", "SkipsNothingWanted", "progress_outlives_nonce"),
    _bookmark.refuting("bookmark-before-facts", "SkipsNothingWanted", "bookmark_before_facts"),
    _twice.refuting("lost-flush-remembers", "SkipsNothingWanted", "lost_flush_remembers"),
    _bookmark.refuting("bookmark-outlives-wants", "SkipsNothingWanted", "bookmark_outlives_wants"),
    _overtaken.refuting("count-late-answers", "SkipsNothingWanted", "count_late_answers"),
    _overtaken.refuting("held-under-any-nonce", "SkipsNothingWanted", "held_under_any_nonce"),
    # With no bug: each finds a fair run, so no liveness claim holds for want of one.
    _mixed.refuting("delivery-is-fair", "NoFairDelivery"),
    _gossip.refuting("gossip-is-fair", "NoFairConvergence"),
    _sync.refuting("sync-is-fair", "NoCalmRun"),
    _exchange.refuting("full-stores-is-fair", "NoFairDelivery"),
    _features.refuting("features-is-fair", "NoFairExchange"),
    *identity_catalogue.DEEP,
    *mail_catalogue.DEEP,
    *file_catalogue.DEEP,
    *report_catalogue.DEEP,
    *radio_catalogue.DEEP,
]

_resized = sync("sync-resize", [{0, 2}, set()], ["resize"], ["small"], long=True)

LONG = [
    ring("wipes-ring", "abcdb", ["part", "wipe"], wiped="abcd", long=True),
    sync("sync-trim", _APART, ["trim"], long=True),
    sync("sync-three-facts", [{0, 1, 2}, {3}], [], ["equals"], long=True),
    stamps("stamps-restored-off", 2, new="a", write=2, tick=1, off=1, restore=1, long=True),
    stamps("stamps-both-off", 2, faulty="ab", clocked="a", write=2, tick=2, off=2, long=True),
    downtime("downtime-lengths", power_offs=2, lengths=[0, 1, 2], lifetime=1, long=True),
    _twice,
    sync("sync-stray", _APART, ["stray"], long=True),
    _resized,
    _resized.refuting("grow-in-silence", "EachKeepsWhatItCan", "grow_in_silence"),
    *mail_catalogue.LONG,
    *file_catalogue.LONG,
    *report_catalogue.LONG,
    *radio_catalogue.LONG,
]
