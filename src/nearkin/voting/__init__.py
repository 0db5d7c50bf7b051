"""Neighbours in, numbers out: the one vote behind every prediction and every score.

Each training row has a sparse *encoded target*: a one in its class's column, or its numbers, times
its weight. A class's share and a predicted number are then the same thing, a weighted mean of
encoded targets. A vote takes two steps:

1. A `LabelledIndex` turns each batch of neighbours into a `NeighbourBatch`, which needs nothing
   more from the index, so it can be sent elsewhere or merged with others.
2. `tallies` counts a batch for any number of ks in one pass, by running sums.
"""

from nearkin.voting.batch import EVERYONE, NeighbourBatch, Tally, nudge, tallies, tally
from nearkin.voting.labelled import LabelledIndex, Shares, in_order, vote
from nearkin.voting.scores import UNSEEN
from nearkin.voting.targets import EncodedTargets, Outputs, SparseTargets
from nearkin.voting.weighting import Weighting

__all__ = [
    "EVERYONE",
    "UNSEEN",
    "EncodedTargets",
    "LabelledIndex",
    "NeighbourBatch",
    "Outputs",
    "Shares",
    "SparseTargets",
    "Tally",
    "Weighting",
    "in_order",
    "nudge",
    "tallies",
    "tally",
    "vote",
]
