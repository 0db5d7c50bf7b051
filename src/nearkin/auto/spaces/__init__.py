"""The spaces in which neighbours are sought.

A space gives each encoded row coordinates, and names a distance between them. A new one is a
stored subclass of `Space` in a file of its own, and a line in `SPACES`.
"""

from nearkin.auto.spaces.additive import AdditiveSpace
from nearkin.auto.spaces.base import Space, TrainingSet
from nearkin.auto.spaces.boosted import BoostedSpace
from nearkin.auto.spaces.cosine import CosineSpace
from nearkin.auto.spaces.discriminant import DiscriminantSpace
from nearkin.auto.spaces.gradients import GradientSpace
from nearkin.auto.spaces.plain import PlainSpace
from nearkin.auto.spaces.weighted import WeightedSpace

__all__ = ["SPACES", "SPACES_FOR_TEXT", "Space", "TrainingSet"]

SPACES: tuple[type[Space], ...] = (
    PlainSpace,
    CosineSpace,
    WeightedSpace,
    AdditiveSpace,
    DiscriminantSpace,
    GradientSpace,
    BoostedSpace,
)
"""The kinds that a fit tries."""
SPACES_FOR_TEXT: tuple[type[Space], ...] = (WeightedSpace, DiscriminantSpace)
"""Effects are a fitted model already. The other kinds gain 2% on them, in five times the time."""
