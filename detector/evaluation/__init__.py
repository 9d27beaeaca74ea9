"""Runs the studies of the ENWalk paper and of Pozek et al., and tunes the walk weights."""
