"""`secure-fl compare`: run a grid of set-ups, and choose among them."""
