"""The process that runs at a cooperative."""
