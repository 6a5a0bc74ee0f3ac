from hypothesis import given
from hypothesis import strategies as st

from services.calls import Refused
from services.clinic.limits import RateLimit


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 6)), max_size=80))
def test_a_request_is_refused_exactly_when_its_window_is_full(requests):
    limit, allowed, now = RateLimit(3, seconds=10), [], 0
    for address, pause in requests:
        now += pause
        full = sum(who == address and when > now - 10 for who, when in allowed) == 3
        try:
            limit.count(address, now)
        except Refused:
            assert full
        else:
            assert not full
            allowed.append((address, now))
