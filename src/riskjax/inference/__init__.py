"""The population, the samplers and their diagnostics. Nothing here knows a task."""
