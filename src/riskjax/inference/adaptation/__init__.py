"""Learning the blocked sampler's kernel from draws that are then thrown away."""
