"""Run records and their result tables, which benchmarks and backtests share."""
