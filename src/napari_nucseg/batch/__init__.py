"""Many inputs to result folders, on dask."""
