"""The caller's side of `tines carry`: the folder's files, and the order of a swap."""
