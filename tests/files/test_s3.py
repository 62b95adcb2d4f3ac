"""Against moto's S3 server, on loopback and with dummy keys."""

import subprocess
import sys

import cloudpickle
import fsspec
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

import daskrr
from tests.files.test_dataset import sample

KEYS = {"key": "dummy", "secret": "hunter2"}


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def options(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    options = KEYS | {"endpoint_url": endpoint}
    fsspec.filesystem("s3", **options).mkdirs("bucket", exist_ok=True)
    return options


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "no-extension"])
def test_objects_are_read_whatever_their_name(options, tiny_pieces, name, lazy):
    url = f"s3://bucket/{name}"
    (sample().to_csv if "csv" in name else sample().to_parquet)(url, index=False, storage_options=options)
    table = daskrr.read_table(url, storage_options=options, lazy=lazy)
    pd.testing.assert_frame_equal(table.compute() if lazy else table, sample())


def test_a_folder_has_its_hive_columns(options):
    table = pd.DataFrame({"x": [1.5, 2.5], "month": [5, 12]})
    table.to_parquet("s3://bucket/hive", partition_cols=["month"], storage_options=options)
    pd.testing.assert_frame_equal(daskrr.read_table("s3://bucket/hive", storage_options=options), table)
    pd.testing.assert_frame_equal(daskrr.read_table("s3://bucket/hive/month=5/", storage_options=options), table[:1])


def test_command_reads_and_writes_objects(options, monkeypatch):
    sample().to_csv("s3://bucket/rows.csv.gz", index=False, storage_options=options)
    for name, value in options.items():
        monkeypatch.setenv(f"FSSPEC_S3_{name.upper()}", value)
    fit = "fit s3://bucket/rows.csv.gz --target x --n-estimators 2 --out s3://bucket/model"
    predict = "predict s3://bucket/model s3://bucket/rows.csv.gz --out s3://bucket/"
    for line in fit, f"{predict}out.parquet", f"{predict}parts/":
        done = subprocess.run([sys.executable, "-m", "daskrr", *line.split()], capture_output=True, text=True)
        assert done.returncode == 0 and "hunter2" not in done.stdout + done.stderr, done.stderr
    found = pd.read_parquet("s3://bucket/out.parquet", storage_options=options)
    pd.testing.assert_frame_equal(pd.read_parquet("s3://bucket/parts", storage_options=options), found)
    assert found.prediction.tolist() == daskrr.load("s3://bucket/model", options).predict(sample()).tolist()


def test_secrets_in_the_settings_stay_out_of_tasks(options, monkeypatch):
    sample().to_csv("s3://bucket/rows.csv", index=False, storage_options=options)
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    table = daskrr.read_table("s3://bucket/rows.csv", lazy=True)
    assert len(table) == len(sample())
    assert b"hunter2" not in cloudpickle.dumps([table, dict(table.optimize().dask)])


def test_a_checkpoint_makes_no_bucket(options, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    model, X = daskrr.RandomRotationRegressor(2), sample()[["x"]]
    with pytest.raises(OSError, match="checkpoint"):
        model.set_params(checkpoint="s3://absent/points").fit(X, X["x"])
    assert fsspec.filesystem("s3").ls("", refresh=True) == ["bucket"]
    assert model.set_params(checkpoint="s3://bucket/points").fit(X, X["x"]).checkpoint_path_
