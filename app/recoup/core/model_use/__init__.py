"""Which findings a model is asked about, and how two tiers of answers join."""
