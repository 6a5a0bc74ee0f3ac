"""The protocol, as member and coordinator state machines that do no I/O."""
