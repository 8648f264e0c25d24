"""Merging the journals of several robots, and holding them to the rules. `docs/audit.md` is the manual.

Robots share no clock, so nothing here puts their steps on one time line. Instead each step that rests on
another robot's word must be borne out by that robot's journal. If it is not, that is a violation where the
journal is known to be whole for the time in question, and otherwise something that could not be checked.
"""
