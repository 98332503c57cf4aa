"""Claim schedules, with their agreements and credits, made into JSON packets. Start at `reader`."""
