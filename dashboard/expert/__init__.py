"""The pages of the clinic's experts."""
