"""A latitude and a longitude, as a point on the globe. Distance is the chord between them."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin.storage.fields import stored
from nearkin.tables.columns.base import ColumnPlan
from nearkin.tables.columns.number import Number
from nearkin.tables.features import Role
from nearkin.tables.names import heading_words, quoted
from nearkin.tables.table import Table

DEGREES = 180 / np.pi
"""The globe's radius, so that the features are in degrees along a meridian."""

_LATITUDE, _LONGITUDE = re.compile(r"\blat(itude)?\b"), re.compile(r"\b(long?|lng|longitude)\b")


@stored("latitude column")
@dataclass(frozen=True)
class Latitude(Number):
    """Its feature is the height along the globe's axis, above that of the median place."""

    @classmethod
    def join(cls, plans: list[ColumnPlan], scale: bool) -> list[ColumnPlan]:
        numbers = [plan for plan in plans if type(plan) is Number]
        north, east = (
            {
                pattern.sub("*", words): plan
                for plan in numbers
                if "l" in plan.name.lower() and pattern.search(words := heading_words(plan.name))
            }
            for pattern in (_LATITUDE, _LONGITUDE)
        )
        joined: list[ColumnPlan] = []
        for lat, lon in ((north[key], east[key]) for key in north.keys() & east.keys()):
            may_be_radians = abs(lat.fill) <= np.pi / 2 and abs(lon.fill) <= np.pi
            if abs(lat.fill) <= 90 and abs(lon.fill) <= 360 and not may_be_radians:
                # A spread of longitudes past this is that of places on both sides of 180°.
                wide = min(lon.spread, 60) * np.cos(lat.fill / DEGREES)
                spread = float(np.hypot(lat.spread, wide) / 2**0.5) if scale else 1.0
                place: dict[str, Any] = {"kind": "place", "centre": 0.0, "spread": spread}
                lat_words, lon_words = (
                    own.description.replace("number", f"place, with {quoted(other.name)}", 1)
                    for own, other in [(lat, lon), (lon, lat)]
                )
                joined += [
                    replace(cls(**vars(lat) | place), description=lat_words),
                    replace(Longitude(**vars(lon) | place, lat=lat), description=lon_words),
                ]
        return joined

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        heights = np.sin(np.nan_to_num(values, nan=self.fill) / DEGREES)
        out[:, 0] = (heights - np.sin(self.fill / DEGREES)) * DEGREES / self.spread

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        heights = encoded[:, 0] * self.spread / DEGREES + np.sin(self.fill / DEGREES)
        return np.arcsin(heights.clip(-1, 1)) * DEGREES


@stored("longitude column")
@dataclass(frozen=True, kw_only=True)
class Longitude(Number):
    """Its features lie in the equator's plane: east of the median place, and out towards it."""

    lat: Number

    @property
    def roles(self) -> list[Role]:
        return [Role.QUANTITY] * 2

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} (east)", f"{self.name} (out)"]

    def encode(self, table: Table, values: np.ndarray, out: np.ndarray) -> None:
        radii = np.cos(np.nan_to_num(self.lat.read(table), nan=self.lat.fill) / DEGREES)
        angles = np.nan_to_num(values - self.fill) / DEGREES
        out[:, 0] = radii * np.sin(angles)
        out[:, 1] = radii * np.cos(angles) - np.cos(self.lat.fill / DEGREES)
        out *= DEGREES / self.spread

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        east, out = encoded.T * self.spread / DEGREES
        degrees = np.arctan2(east, out + np.cos(self.lat.fill / DEGREES)) * DEGREES + self.fill
        return (degrees + 180) % 360 - 180
