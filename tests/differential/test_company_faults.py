"""Where the implementation breaks the rules of Company."""

from tests.differential.test_company import A, B, C, Impl, Room, left_to_the_writer


def test_a_fact_that_went_in_fragments_is_answered_for_too():
    room, id = left_to_the_writer([Impl] * 3, mtu=456, value=bytes(600))
    room.members[A].tell("lost", C)
    room.run(5000)
    assert room.holders(id) == {A, B, C}


def test_nothing_is_left_to_a_contact_that_ends_in_the_same_poll():
    room = Room([Impl] * 3)
    room.cut(A, C)
    id = room.members[A].node.observe(b"door", b"open", room.now)
    room.members[A].node.poll(room.now)
    room.members[B].tell("lost", A)
    room.cut(A, B)
    room.run(5000)
    assert room.holders(id) == {A, B, C}
