"""The manual's recipes do what they say."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "recipes.md"
CHECKS = """
written = pd.read_parquet("predictions/")
assert written.id.tolist() == table.id.tolist() and (written.prediction == model.predict(table)).all()
assert 0.85 < coverage < 0.95
assert np.allclose(explanation.values.sum(1) + explanation.base_values, model.predict(X_test[:200]))
assert len(study.trials) == 8 and study.best_value < 200
assert (from_mlflow == model.predict(X_test)).all() and np.allclose(from_onnx, from_mlflow, atol=0.01)
assert boosting.n_iter_ < 2000 and boosting.score(X_test, y_test) > 0.95
"""


def test_every_recipe_runs(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    quiet = os.environ | {"MPLBACKEND": "agg", "MLFLOW_DISABLE_TELEMETRY": "true"}
    done = subprocess.run(
        [sys.executable, "-c", "".join(blocks) + CHECKS], cwd=tmp_path, env=quiet, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
