"""The process that owns a robot's node, store and links. Applications reach it through `tines.client`."""
