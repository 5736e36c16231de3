"""Rows that are not JSON text: those of CSV and Parquet files, of a `datasets.Dataset`, and of a trainer's batch."""
