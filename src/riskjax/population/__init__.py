"""The population that people are drawn from: its definition, its priors and its formulas."""
