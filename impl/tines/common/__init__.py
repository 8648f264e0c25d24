"""What the service and the simulator share: errors, units and safe text."""
