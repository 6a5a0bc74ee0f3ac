"""The pages of the coordinator's operator."""
