"""The crop clinic: diagnosis and cases for farmers."""
