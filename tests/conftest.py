import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(autouse=True)
def own_scheduler_setting():
    """A client that fails to connect leaves Dask set to use it, which would fail whichever test comes next."""
    with dask.config.set(scheduler=dask.config.get("scheduler", None)):
        yield


@pytest.fixture(scope="session")
def cluster():
    """Two one-thread worker processes. A test that kills or changes workers starts a cluster of its own."""
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", memory_limit=0
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    """The active client for one test. `dask.config.set(scheduler="threads")` fits without it."""
    with Client(cluster) as client:
        yield client
