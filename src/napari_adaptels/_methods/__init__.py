"""The ways to segment. `table` lists them; each plans, then calls kernels."""
