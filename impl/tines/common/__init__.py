"""What the service and the simulator share: errors, units, safe text and the rules of a full store."""
