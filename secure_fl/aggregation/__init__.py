"""The arithmetic of the secure sum: fixed point, masks, shares and BFV."""
