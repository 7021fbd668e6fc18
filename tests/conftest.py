import sys

import pytest
from hypothesis import HealthCheck, settings

from rsclass.raster.stac.catalogues import CATALOGUES

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    about = "Fail a test that would be skipped, for any reason but the lack of the real scenes."
    parser.addoption("--no-skips", action="store_true", help=about)


def pytest_configure(config):
    config.addinivalue_line("markers", "linux: uses Linux's signals, limits, links or shell")


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return failed_if_skipped((yield), collector.config)


def failed_if_skipped(report, config):
    lacks_data = "RSCLASS_DATA is absent" in str(report.longrepr)
    if report.skipped and config.getoption("--no-skips") and not lacks_data:
        report.outcome = "failed"
        report.longrepr = f"--no-skips forbids this: {report.longrepr}"
    return report


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A catalogue and file server for the test's folder. Failed requests are soon tried again."""
    from catalogue import Catalogue

    from rsclass.raster import fetching, vsi

    monkeypatch.setattr(fetching, "BACK_OFF_SECONDS", (0.001,) * len(fetching.BACK_OFF_SECONDS))
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.001")
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "25")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Catalogue(tmp_path) as catalogue:
        vsi.forget(f"{catalogue.url}/")  # an earlier server may have had this port
        yield catalogue


@pytest.fixture(autouse=True)
def no_real_catalogue(monkeypatch):
    for name in CATALOGUES:
        monkeypatch.setitem(CATALOGUES, name, f"http://127.0.0.1:0/{name}")
