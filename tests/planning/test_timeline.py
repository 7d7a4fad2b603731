"""The timeline of free capacity, against a list that has an entry for every second."""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from simsched.core.timeline import FreeAmounts

CAPACITY = 6
action = st.tuples(
    st.sampled_from(["take", "take", "take", "give back", "advance"]),
    st.integers(0, 8),
    st.integers(1, 9),
    st.integers(1, 4),
)


@settings(max_examples=300)
@given(st.lists(action, min_size=5, max_size=25))
def test_the_earliest_start_is_that_of_a_second_by_second_search(actions):
    timeline, taken, now = FreeAmounts([CAPACITY]), [], 0

    def fits(start, length, need):
        seconds = range(start, start + length)
        return all(need + sum(n for a, b, n in taken if a <= t < b) <= CAPACITY for t in seconds)

    for verb, delay, length, need in actions:
        if verb == "take":
            start = timeline.earliest((need,), now + delay, length)
            assert start == next(t for t in range(now + delay, 999) if fits(t, length, need))
            timeline.take(start, start + length, (need,))
            taken.append((start, start + length, need))
        elif verb == "give back" and taken:
            start, end, need = taken.pop(delay % len(taken))
            timeline.give_back(start, end, (need,))
        elif verb == "advance":
            now += delay
            timeline.advance(now)


def test_what_is_taken_for_ever_is_never_free():
    timeline = FreeAmounts([2])
    timeline.take(5, math.inf, (1,))
    assert [timeline.earliest((2,), 0, length) for length in (5, 6)] == [0, math.inf]


def test_close_times_share_a_step():
    timeline = FreeAmounts([1], tolerance=1e-6)
    timeline.take(0, 0.1 + 0.2, (1,))
    assert timeline.take(0.3, 1, (1,)) == (0.1 + 0.2, 1)
