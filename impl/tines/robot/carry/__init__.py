"""The robot's side of `tines carry`: bounded answers to a caller that reads and writes the folder."""
