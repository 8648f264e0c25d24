"""One robot, with no I/O of its own: `tines.robot.robot.Robot`. The service and the simulator drive it.

Nothing is imported here, because every client loads `protocol` and needs none of the rest.
"""
