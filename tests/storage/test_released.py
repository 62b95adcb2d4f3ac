"""Models that earlier releases saved."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import daskrr
from daskrr.cli import main
from tests.storage.released import MODELS, new_rows, output

FOLDER = Path(__file__).with_name("format1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_released_model_predicts_what_it_did_and_can_be_saved_again(tmp_path, name):
    loaded, (kind, parameters) = daskrr.load(FOLDER / f"{name}.daskrr"), MODELS[name]
    loaded.save(tmp_path / "again")
    for model in loaded, daskrr.load(tmp_path / "again"):
        assert type(model).__name__ == kind and model.get_params().items() >= parameters.items()
        np.testing.assert_allclose(output(model, new_rows(name)), EXPECTED[name]["output"], rtol=1e-12)
        np.testing.assert_allclose(getattr(model, "feature_importances_", []), EXPECTED[name]["importances"])
        assert [member.get_n_leaves() for member in model.estimators_] == EXPECTED[name]["leaves"]


def test_released_model_reads_its_columns_as_it_was_trained():
    printed = CliRunner().invoke(main, ["info", str(FOLDER / "forest-regressor.daskrr"), "--json"]).stdout
    columns = pd.Series(json.loads(printed)["columns"]).str.split(",").str[0]
    assert set(columns[["zip", "built", "weight", "opens"]]) == {"text"}
    assert columns[["lift", "wait", "seen"]].tolist() == ["number", "number", "date"]
