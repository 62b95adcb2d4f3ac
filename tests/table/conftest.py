import pytest

import daskrr


@pytest.fixture
def fit():
    """A quick, seeded regression forest."""

    def fit(X, y, members=20, **parameters):
        return daskrr.RandomRotationRegressor(members, random_state=0, n_jobs=1, **parameters).fit(X, y)

    return fit
