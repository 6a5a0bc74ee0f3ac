"""Recipes: what members contribute to each sum, and what is made of the total."""
