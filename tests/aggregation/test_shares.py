from hypothesis import given
from hypothesis import strategies as st

from secure_fl.aggregation.shares import combine, split

seeds = st.binary(min_size=32, max_size=32) | st.sampled_from([bytes(32), b"\xff" * 32])


@given(st.lists(seeds, min_size=1, max_size=3), st.permutations(range(9)), st.integers(2, 9))
def test_any_threshold_of_shares_give_the_seeds_and_fewer_do_not(secrets, order, threshold):
    shares = [split(seed, 9, threshold) for seed in secrets]

    def recover(count):
        return combine({holder: [each[holder] for each in shares] for holder in order[:count]})

    assert recover(threshold) == recover(9) == secrets
    assert not set(recover(threshold - 1)) & set(secrets)
