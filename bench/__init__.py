"""Benchmarks. Each module of this folder with a function `run(bench: Bench)` is one topic."""
