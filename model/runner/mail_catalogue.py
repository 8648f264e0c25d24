"""The checks of spares, receipts and order. model/README.md says what each shows."""

from model.runner.mail_bounds import connected, order, receipts, spread

_UNTIMED = "part forget full trim done drop crash flush"
# The base a can reach the sensor b. Later it can also reach the rover d, through the relay c.
_SENSOR = (4, "ab", "ab ac cd")

_spares = spread("spares", 3, "part crash evict receipt cancel")
_carriers = spread("spares-two-carriers", 4, "part crash evict adopt", hops="ab bc cb ac")
_mixed = spread("spares-mixed", 5, "part evict adopt", old="b", decliners="d", hops="ab ac bc cb ca ad")
_sensor = connected("connected", *_SENSOR)
_outcomes = receipts("outcomes", "b", "cancel done unread crash wipe", starts=1)
_restored = receipts("outcomes-restored", "bb", "", starts=1)
_board = receipts("outcomes-board", "bw", "cancel", starts=0)
_unsent = receipts("outcomes-unsent", "b", "cancel wait", starts=2)
_waiting = receipts("outcomes-waiting", "b", "cancel order done unread crash", starts=0)
_order = order("order", letters=3, unusual=2)

QUICK = [_spares, _spares.refuting("ack-spare", "AlwaysHeld", "ack_spare")]

DEEP = [
    _carriers,
    _mixed,
    spread("spares-wiped", 4, "wipe evict adopt", keepers="c", hops="ab bc cb"),
    _sensor,
    _outcomes,
    _restored,
    _board,
    _order,
    _carriers.refuting("promote-released", "AlwaysHeld", "promote_released"),
    _spares.refuting("clear-before-flush", "AlwaysHeld", "receipt_before_flush"),
    _mixed.refuting("decliner-acks", "AlwaysHeld", "decliner_acks"),
    _mixed.refuting("spare-to-old", "OldGetsOnlyCustody", "spare_to_old"),
    _mixed.refuting("release-to-old", "SpreadKeepsCustody", "release_to_old"),
    _sensor.refuting("never-hold-again", "ConnectedFleetDelivers", "never_hold_again"),
    _sensor.refuting("rest-when-passed-on", "ReceiptComesBack", "rest_when_passed_on"),
    _restored.refuting("reuse-stream", "DeliveredNeverFalse", "stream_outlives_start"),
    _outcomes.refuting("any-receipt-writer", "DeliveredNeverFalse", "any_receipt_writer"),
    _outcomes.refuting("any-cancel-writer", "SlipsSpareLiveMail", "any_cancel_writer"),
    _board.refuting("any-keeper", "DeliveredNeverFalse", "any_keeper"),
    _outcomes.refuting("ack-is-delivered", "DeliveredNeverFalse", "ack_is_delivered"),
    _outcomes.refuting("unseen-after-crash", "CancelledNeverShown", "unseen_after_crash"),
    _outcomes.refuting("withdraw-no-stub", "NeverShownTwice", "withdraw_without_stub"),
    _order.refuting("never-late", "LateIsSaid", "never_late"),
    _order.refuting("urgent-passes", "InOrder", "urgent_passes"),
    _order.refuting("cancel-never-passes", "NothingWaitsInVain", "cancel_never_passes"),
    # With no bug: 1.0's custody forwarding strands the mail at the sensor.
    connected("", *_SENSOR, old="abcd").refuting("custody-strands", "ConnectedFleetDelivers"),
    # With no bug: it finds a fair run, so the liveness claims do not hold for want of one.
    _sensor.refuting("connected-is-fair", "NoFairReceipt"),
]

LONG = [
    spread("spares-untimed", 3, f"{_UNTIMED} adopt evict receipt cancel", long=True),
    spread("spares-ages", 3, "expiry off evict receipt", lifetime=1, long=True),
    spread("spares-wiped-ring", 5, "wipe evict", hops="ab bc cd db", long=True),
    spread("spares-four-nodes", 4, "part evict", long=True),
    connected("connected-crashes", *_SENSOR, "evict crash part", long=True),
    connected("connected-old-relay", 4, "ab", "ab bc cd", "evict adopt", old="c"),
    connected("connected-far", 5, "ab bc", "ab bc ad de", decliners="e", long=True),
    _unsent,
    _waiting,
    receipts("outcomes-two-starts", "bb", "", starts=2, long=True),
    receipts("outcomes-two", "bb", "cancel crash", starts=1, long=True),
    order("order-three-unusual", letters=3, unusual=3, long=True),
    order("order-four", letters=4, unusual=2, long=True),
    _carriers.refuting("evict-without-stub", "AlwaysHeld", "evict_without_stub"),
    connected("", 4, "ab", "ab bc cd", old="c").refuting("never-adopt", "ConnectedFleetDelivers"),
    _spares.refuting("evict-custody", "AlwaysHeld", "evict_custody"),
    _carriers.refuting("hold-again-as-spare", "AlwaysHeld", "hold_again_as_spare"),
    _restored.refuting("old-receipt-clears", "SlipsSpareLiveMail", "stream_outlives_start"),
    _outcomes.refuting("receipt-before-flush", "DeliveredNeverFalse", "receipt_before_flush"),
    _outcomes.refuting("forget-cancel", "CancelledNeverShown", "forget_cancel"),
    _unsent.refuting("unsent-after-start", "CancelledNeverShown", "unsent_outlives_start"),
    _waiting.refuting("show-before-pass", "CancelledNeverShown", "show_before_pass_is_flushed"),
    _order.refuting("late-by-number", "LateIsSaid", "late_by_number"),
    _order.refuting("late-by-stamp", "LateIsSaid", "late_by_stamp"),
    _order.refuting("cancel-passes", "InOrder", "cancel_passes"),
    _order.refuting("last-one-arrived", "InOrder", "last_one_arrived"),
    _order.refuting("expiry-unheeded", "NothingWaitsInVain", "expiry_unheeded"),
    # With no bug: each finds a case that the design does not prevent.
    connected("", *_SENSOR, "adopt", old="c").refuting("old-relay-strands", "ConnectedFleetDelivers"),
    _outcomes.refuting("wiped-and-cancelled", "CancelOutlivesWipe"),
    _unsent.refuting("cloned-and-cancelled", "CancelOutlivesClone"),
    _order.refuting("cancel-leaves-gap", "InOrderAcrossGaps"),
]
