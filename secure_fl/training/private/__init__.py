"""The recipes under differential privacy."""
