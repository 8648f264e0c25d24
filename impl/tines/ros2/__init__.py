"""The bridge between ROS 2 and this robot's tines. Only `mapping` and `names` load without ROS."""
