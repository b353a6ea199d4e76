"""Re-readable streams of batches, computed in threads or on Dask."""
