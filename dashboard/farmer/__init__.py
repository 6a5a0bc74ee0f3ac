"""The farmers' pages: no account, five languages, a cheap phone on a slow link."""
