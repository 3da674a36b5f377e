"""Side-by-side timings against other tools; start with ``python -m benchmarks``."""
