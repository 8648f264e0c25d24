"""What a node keeps for one contact. Each part is the only writer of its fields, and all end with it."""
