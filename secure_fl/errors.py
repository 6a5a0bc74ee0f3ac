"""The root of the exception tree."""


class SecureFLError(Exception):
    """Something a user can put right. The message is one line: the cause, then the remedy."""


class FormatError(SecureFLError):
    """A message or file is malformed, too large, or of an unknown version."""
