"""The `secure-fl` command."""
