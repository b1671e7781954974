"""One module for each place where a dataset can be kept."""
