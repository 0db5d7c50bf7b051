"""Neighbours in, numbers out: the one vote behind every prediction and every score.

Each training row casts a sparse *ballot*: a one in its class's column, or its numbers, times its
weight. A class's share and a predicted number are then the same thing, a weighted mean of ballots.
A vote takes two steps:

1. An `Electorate` (an index with its ballots) turns each batch of neighbours into a `Poll`, which
   needs nothing more from the index, so it can be sent elsewhere or merged with other polls.
2. `tallies` counts a poll for any number of ks in one pass, by running sums.
"""

from nearkin.voting.abstention import enrol
from nearkin.voting.ballots import BallotBox, Ballots, Races
from nearkin.voting.electorate import Electorate, Shares, in_order, vote
from nearkin.voting.poll import EVERYONE, Poll, Tally, nudge, tallies, tally
from nearkin.voting.scores import UNSEEN
from nearkin.voting.weighting import Weighting

__all__ = [
    "EVERYONE",
    "UNSEEN",
    "BallotBox",
    "Ballots",
    "Electorate",
    "Poll",
    "Races",
    "Shares",
    "Tally",
    "Weighting",
    "enrol",
    "in_order",
    "nudge",
    "tallies",
    "tally",
    "vote",
]
