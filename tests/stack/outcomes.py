"""An outcome is never false. `Promises` holds each one that a client is told against what truly happened."""

ASKING = "sent", "outcome", "next_outcomes", "cancel", "message", "held"


class Outcomes:
    def __init__(self, promises):
        self._promises, self._fleet, self._check = promises, promises.fleet, promises.check
        self._has_wrong_network_time = False

    def note_clocks(self, machine):
        self._has_wrong_network_time |= machine.synchronised and machine.wall_error_ms != 0

    def hear(self, who, request, reply):
        self.note_clocks(who.machine)
        for item in reply.get("items", [reply]) if request["op"] in ASKING else ():
            mail = "outcome" in item and self._promises.mail.get(bytes.fromhex(item["id"]))
            if mail and mail.to in self._fleet.stations:
                self._check(mail.sender == who.name, f"{who.name} has an outcome of {mail}")
                self._check(self._is_true(mail, item), f"{mail} has a false outcome: {item}")
                mail.was_stopped |= item["outcome"] == "cancelled"
                mail.never_arrives |= item["outcome"] == "expired" and not item["may_have_arrived"]

    def check_shown(self, mail):
        self._check(not mail.never_arrives, f"{mail} has a false outcome: it was shown after all")
        self._check(
            mail.may_be_forgotten or not mail.was_stopped, f"{mail} has a false outcome: it was shown"
        )

    def unheard(self):
        """The mail that has arrived, of which a sender in contact with the fleet has yet to hear."""
        promises = self._promises
        return [
            item
            for station in self._fleet
            for item in station.pages("sent")
            if item["outcome"] in ("pending", "expired") and not item["cannot_learn"]
            for mail in [promises.mail[bytes.fromhex(item["id"])]]
            if mail.was_shown and not mail.may_be_forgotten and not mail.sender_lost_store
        ]

    def _is_true(self, mail, item):
        promises, outcome = self._promises, item["outcome"]
        has_arrived = all(half.arrived_at is not None for half in promises.halves(mail))
        is_over = not promises.is_alive(mail) or self._has_wrong_network_time
        if item["expired_unread"] and not (has_arrived and is_over):
            return False
        if (item["cancel"] == "in_time" and outcome != "cancelled") or (
            item["cancel"] == "too_late" and not has_arrived
        ):
            return False
        if outcome == "cancelled":
            is_meant = mail.is_called_back or mail.sender in mail.told_to_close or promises.is_void(mail)
            return is_meant and (mail.may_be_forgotten or not mail.was_shown)
        if outcome == "expired":
            return is_over and (item["may_have_arrived"] or not has_arrived)
        if outcome == "pending":
            return promises.least_age(mail) <= mail.lifetime_ms
        return has_arrived and (outcome == "delivered" or mail.to in mail.told_to_close)
