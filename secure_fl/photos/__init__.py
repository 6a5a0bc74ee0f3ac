"""Find, decode, label, split and augment photos."""
