"""Each figure in the docs, beside its peer. Run one with: uv run python -m benchmarks.NAME --help"""
