import pytest

from daskrr.pipeline.tracker import Tracker


def test_interrupt_while_the_first_member_is_counted_is_the_error_that_the_user_gets():
    class Interrupting:
        @property
        def gains(self):
            raise KeyboardInterrupt

    seen = []
    with pytest.raises(KeyboardInterrupt), Tracker(seen.append, "forest", 2, "", {}, averages=True) as tracker:
        tracker.schema = object()
        tracker.add({0: Interrupting()}, "worker")
    assert [(state.stage, state.done) for state in seen] == [("failed", 1)]
