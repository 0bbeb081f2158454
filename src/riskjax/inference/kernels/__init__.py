"""Markov kernels. Each `step` takes a key and a state, leaves the posterior as it is, and returns (state, info)."""
