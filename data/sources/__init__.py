"""Files and DataFrames as batches of raw cells."""
