"""The analyst's web board: an ordinary consumer of the public topics."""
