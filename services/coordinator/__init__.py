"""The coordinator's server."""
