import logging

from rsclass.methods.trials import hushed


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
