"""Holds the baselines that the default detector is measured against.

Each baseline scores every account. It takes `follows` (a sparse matrix with a row for each follower), `spammer` (a mask
of the spammers) and `train` (a mask of the accounts whose labels it may read).
"""
