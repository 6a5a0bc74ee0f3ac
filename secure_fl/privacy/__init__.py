"""Differential privacy: noise, accounting and the ledger."""
