"""Time for one robot: how long it was off, the fleet time, and stamps. `docs/time.md` has the rules."""
