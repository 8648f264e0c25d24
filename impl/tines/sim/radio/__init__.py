"""A shared radio channel and its modems, simulated down to the bytes on their serial lines."""
