"""Benchmark protocols, external predictions, tuning and plots."""
