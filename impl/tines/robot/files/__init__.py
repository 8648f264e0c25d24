"""Files: the blocks that this robot holds, and passing them on. `docs/blocks.md` has the rules.

The rest of the robot knows only `door.py`, which loads the others when there first is a file.
"""
