"""The SVMs on rows that stay on a Dask cluster."""
