import json
import shutil
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster

from daskrr.pipeline.events import Progress


class Dashboard:
    """A cluster's HTTP server, as its users reach it."""

    def __init__(self, client, prefix):
        self.client = client
        self.url = f"http://127.0.0.1:{client.cluster.scheduler.http_server.port}{prefix}"

    def get(self, path):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path, timeout=10) as reply:
            return reply.read().decode()

    def fits(self):
        return {fit["id"]: fit for fit in json.loads(self.get("/daskrr/status.json"))["fits"]}

    def wait_for(self, fit_id, **fields):
        """The fit's status, once it has these values."""
        deadline = time.monotonic() + 10
        while True:
            try:
                fit = self.fits().get(fit_id, {})
            except urllib.error.HTTPError:  # The plugin is still on its way.
                fit = {}
            if fit and fields.items() <= fit.items():
                return fit
            assert time.monotonic() < deadline, f"{fit_id} never had {fields}: {fit}"
            time.sleep(0.02)


@pytest.fixture(scope="session")
def start_cluster():
    @contextmanager
    def start(n_workers=0, prefix="", **scheduler_kwargs):
        with (
            LocalCluster(
                n_workers=n_workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"http_prefix": prefix or "/", **scheduler_kwargs},
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield Dashboard(client, prefix)

    return start


@pytest.fixture
def dashboard(start_cluster):
    """A new cluster with no worker, which is all that snapshots need."""
    with start_cluster() as dashboard:
        yield dashboard


@pytest.fixture
def snapshot():
    def make(**fields):
        defaults = {"fit_id": "fit-1", "estimator": "RandomRotationRegressor", "stage": "growing", "total": 100}
        return Progress(**defaults | fields)

    return make


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("There is no chromium on PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1360, "height": 900})
    yield page
    page.close()
