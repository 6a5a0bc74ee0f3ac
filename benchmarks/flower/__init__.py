"""The peer: a stock SuperLink and SuperNodes, running SecAgg+ and FedAvg."""

MEMBERS = 3
SMALL_VECTOR = 4000  # values, about what a round of our `head` recipe sums
