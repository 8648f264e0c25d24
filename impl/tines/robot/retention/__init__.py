"""Which facts a robot lets go, and when. docs/retention.md gives the rules as a user sees them.

A *run* is a robot's epoch, or a block of a board's, and goes by any epoch in it. A *series* is one run's
facts on one topic, and its *head* is its last fact.
Of a topic's heads one is the *winner*, which `get` shows. All that is not a head is *history*.

The `Keeper` starts a `Sweep` when there may be something to drop. A sweep walks the index of topics, works
out from `limits` and `shares` what must go, and hands that to `Drops`, which removes and counts it. It is a
generator, so it stops for other work every few milliseconds. `Floors` keep what went from coming back, and
`Room` refuses a `put` that would push out a current value.
"""
