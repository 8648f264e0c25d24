"""What a node does where one frame reaches several peers, and the air is scarce."""
