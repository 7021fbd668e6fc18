"""From a tile to its piece of a map and of the map's companions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass.grid import grow
from rsclass.methods.base import Prediction
from rsclass.methods.chain import REASONS, Chain, Decision
from rsclass.methods.context import Context, most_probable
from rsclass.methods.levels import Coarsening
from rsclass.methods.projection import Projection
from rsclass.model.context import build_context
from rsclass.model.model import Model
from rsclass.raster.area import PixelAreas
from rsclass.raster.maps import MapCodes, MapTile
from rsclass.raster.tile import Tile

MEASURES = ("probabilities", "confidence", "distance")
PROBABILITIES, NO_PERCENT = frozenset(MEASURES[:2]), 255
REASON_CODES = MapCodes.of(REASONS)
_SCORES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class TileClassifier:
    """The function of a tile: its piece of each output that is wanted, by name."""

    chain: Chain
    codes: MapCodes
    areas: PixelAreas | None
    wanted: frozenset[str]
    context: tuple[Context, Projection] | None = None  # with what makes its guide
    coarsening: Coarsening | None = None
    in_percent: frozenset[str] = frozenset()  # the measures to give as bytes

    @classmethod
    def of(
        cls, model: Model, chain: Chain, areas: PixelAreas | None = None, wanted: Iterable[str] = ()
    ) -> "TileClassifier":
        legend, coarsening = model.legend, None
        if model.rules.level is not None:
            legend, parents = legend.at_level(model.rules.level)
            coarsening = Coarsening(tuple(parents), chain.min_confidence)
        codes = MapCodes.of(legend)
        return cls(chain, codes, areas, frozenset(wanted), build_context(model), coarsening)

    @property
    def halo(self) -> int:
        return self.context[0].halo if self.context else 0

    @property
    def needs_probabilities(self) -> bool:
        cut = self.coarsening is not None and self.coarsening.min_confidence is not None
        return cut or bool(self.wanted & PROBABILITIES)

    @property
    def working_bytes(self) -> int:
        """Roughly what a pixel holds besides its bands."""
        chain = self.chain
        scored = self.needs_probabilities or chain.min_confidence is not None
        if self.context:
            return (10 + 14 * scored) * chain.class_count + int(chain.starts[-1]) + 72
        return 16 * chain.class_count * scored + int(chain.starts[-1]) + 16

    def __call__(self, tile: Tile) -> dict[str, Any]:
        tile, decision = self.decide_tile(tile)

        def encoded(codes: MapCodes, positions: np.ndarray, areas: PixelAreas | None) -> MapTile:
            return codes.encode(tile.scatter(positions, len(codes.legend) + 1), tile.window, areas)

        pieces: dict[str, Any] = {"map": encoded(self.codes, decision.classes, self.areas)}
        if "reason" in self.wanted:
            pieces["reason"] = encoded(REASON_CODES, decision.reasons, None)
        for name in self.wanted.intersection(MEASURES):
            layers = np.atleast_2d(getattr(decision, name)).astype(np.float32)
            if name in self.in_percent:
                layers *= 100
                layers += 0.5
                percent = np.fmin(layers, NO_PERCENT, out=layers).astype(np.uint8)
                pieces[name] = tile.scatter(percent, NO_PERCENT)
            else:
                pieces[name] = tile.scatter(layers, np.nan)
        return pieces

    def decide_tile(self, tile: Tile) -> tuple[Tile, Decision]:
        """The tile without its halo, and the decision on the valid pixels of that."""
        given = self._in_context(tile, *self.context) if self.context else None
        tile = _core(tile, tile.values)
        return tile, self.decide(tile.pixels(), given)

    def decide(self, pixels: np.ndarray, given: Prediction | None = None) -> Decision:
        chain = replace(self.chain, min_confidence=None) if self.coarsening else self.chain
        decision = chain.decide(
            pixels,
            probabilities=self.needs_probabilities,
            distance="distance" in self.wanted,
            given=given,
        )
        return self.coarsening(decision) if self.coarsening else decision

    def _in_context(self, tile: Tile, context: Context, guide: Projection) -> Prediction | None:
        """The prediction for the valid pixels of the tile's core."""
        if not tile.valid[tile.core].any():
            return None
        pixels = tile.pixels()
        scores = tile.scatter(self._probabilities(pixels), 0)
        scores = context.revise(scores, tile.scatter(guide(pixels), 0), tile.valid)
        return most_probable(_core(tile, scores).pixels())

    def _probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """As float32. In parts whose float64 stays in the cache, but no smaller, since each part
        holds the GIL for a while. Rows a power of two long would compete in that cache."""
        step = (max(_SCORES_AT_ONCE // max(self.chain.class_count, 6) >> 10, 16) | 1) << 10
        shares = np.empty((self.chain.class_count, pixels.shape[1]), np.float32)
        for start in range(0, pixels.shape[1], step):
            part = np.s_[:, start : start + step]
            batch = np.ascontiguousarray(pixels[part])
            shares[part] = self.chain.rule.predict(batch, probabilities=True).probabilities
        return shares


def _core(tile: Tile, values: np.ndarray) -> Tile:
    """A tile of `values` without the halo."""
    if not tile.halo:
        return tile
    values, valid = (np.ascontiguousarray(array[..., *tile.core]) for array in (values, tile.valid))
    return Tile(grow(tile.window, -tile.halo), values, valid)
