"""The plain, Bayesian and automatic models behind one face.

Each wraps an estimator that was fitted on class numbers, or on the target's values.
"""

from nearkin.model.voters.automatic import Automatic
from nearkin.model.voters.base import Account, Held, Voter
from nearkin.model.voters.plain import Bayes, Plain

VOTERS: dict[str, type[Voter]] = {"auto": Automatic, "plain": Plain, "bayes": Bayes}

__all__ = ["VOTERS", "Account", "Held", "Plain", "Voter"]
