"""secure-fl beside its peers, and under load. Run `python -m benchmarks --help`."""
