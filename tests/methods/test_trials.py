import logging

import pytest

from rsclass import settings
from rsclass.methods.trials import hushed, run_trials


def test_warnings_come_back_in_whatever_order_the_hushed_work_ends(caplog):
    """A fold that outlives a failed validation ends after it, as may a fit in another thread."""
    log = logging.getLogger("rsclass.training")
    first, second = hushed, hushed
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    log.warning("of a fold")
    second.__exit__(None, None, None)
    log.warning("of the model")
    assert caplog.messages == ["of the model"]


@pytest.mark.parametrize(
    ("threads", "expected"), [(1, [1] * 5), (2, [1, 1, 1, 1, 2]), (5, [1] * 5), (16, [4] * 5)]
)
def test_the_last_wave_of_jobs_takes_the_idle_threads(threads, expected):
    with settings.using(threads=threads):
        assert run_trials(lambda _: settings.current().workers, range(5), "") == expected
