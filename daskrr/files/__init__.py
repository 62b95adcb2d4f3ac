"""Users' CSV and Parquet files to and from frames. This layer finds the cells; `table` says what they mean."""
