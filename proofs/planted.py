"""Bugs that the real contracts must refute, and contracts that CrossHair must not confirm.

Of the second kind there is one for each way in which it could mislead.
"""

from proofs.symbolic import Mutant
from tines.core import ages, codec

# Each is right wherever a narrower contract would look: in epoch 0, with no grace, or at offset 0.
MUTANTS = {
    "later epochs are ordered by age": Mutant(
        "a_later_seq_wins_whatever_the_ages",
        "runs[obs.observer, epoch_of(obs.seq)]",
        "runs[obs.observer, obs.seq if epoch_of(obs.seq) else 0]",
    ),
    "stamps are not read": Mutant(
        "a_higher_stamp_wins_whatever_the_ages", "if run[-1].stamp is None:", "if True:"
    ),
    "a stub gets no grace": Mutant(
        "purge_is_due_just_when_mail_expires", "self.grace_ms if self.state is MailState.CLOSED else 0", "0"
    ),
    "a varint ends by a frame's tenth byte": Mutant(
        "read_varint_equals_reference", "min(at + 10, len(data))", "min(10, len(data))"
    ),
}


def a_wrong_function(value: int) -> bool:
    """False only from 2**63 up.

    pre: 0 <= value < 2**64
    post: _
    """
    return len(codec.varint(value)) <= 9


def an_off_by_one(age_ms: int, lifetime_ms: int) -> bool:
    """
    post: _
    """
    return ages.is_expired(age_ms, lifetime_ms) == (age_ms >= lifetime_ms)


def an_impossible_precondition(value: int) -> bool:
    """
    pre: 0 < value < 0
    post: _
    """
    return True


def no_contract(value: int) -> bool:
    """CrossHair passes over this in silence."""
    return value == value
