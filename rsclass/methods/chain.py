"""The decision chain: regions, then the parametric rule, then the thresholds."""

from dataclasses import dataclass, replace

import numpy as np

from rsclass.kernels.pixels import pick
from rsclass.kernels.regions import ASK, reject, settle
from rsclass.legend import Legend
from rsclass.methods.base import Prediction, Predictor, padded, take_padded
from rsclass.methods.options import OVERLAP_CHOICES
from rsclass.methods.parametric import SignatureRule
from rsclass.methods.regions import Regions

# The legend of the --reason raster. The kernel writes positions in it.
REASONS = Legend.build(
    [
        (1, "single hit", "#1b7837"),
        (2, "overlap settled", "#7fb8e0"),
        (3, "fallback", "#e6c229"),
        (4, "rejected", "#c8322b"),
        (5, "overlap left unclassified", "#5b3a82"),
        (6, "outside every region", "#5c5c5c"),
        (7, "parametric rule", "#d9d9d9"),
    ]
)
_REJECTED, _PARAMETRIC = REASONS.names.index("rejected"), REASONS.names.index("parametric rule")


@dataclass(frozen=True)
class Decision:
    """Per pixel. Confidence and distance are of the class chosen, even if a threshold then
    rejects it, and NaN where none was chosen."""

    classes: np.ndarray
    reasons: np.ndarray
    probabilities: np.ndarray | None = None
    confidence: np.ndarray | None = None
    distance: np.ndarray | None = None


@dataclass(frozen=True)
class Chain:
    rule: Predictor
    starts: np.ndarray  # see `class_starts`
    gaussian: SignatureRule | None = None  # maxlike: measures d2, and backs a learner up
    regions: Regions | None = None
    overlap: str = "parametric"
    unclassified: str = "parametric"
    reject_beyond: float | None = None  # the root of the chi-square quantile
    max_distance: float | None = None
    min_confidence: float | None = None

    @property
    def class_count(self) -> int:
        return len(self.starts) - 1

    def decide(
        self,
        pixels: np.ndarray,
        *,
        probabilities: bool = False,
        distance: bool = False,
        given: Prediction | None = None,
    ) -> Decision:
        """`given` stands in for the rule's own prediction, after smoothing for instance."""
        count = pixels.shape[1]
        probabilities |= self.min_confidence is not None
        distance |= self.max_distance is not None
        reasons = np.full(padded(count), _PARAMETRIC, np.uint16)
        allowed = decided = None
        if self.regions is not None:
            allowed, decided = self.regions.hits(pixels), np.empty_like(reasons)
            overlap, outside = map(OVERLAP_CHOICES.index, (self.overlap, self.unclassified))
            settle(allowed, self.starts, overlap, outside, decided, reasons)

        if given is None and isinstance(self.rule, SignatureRule):
            chosen = self.rule.predict(
                pixels,
                probabilities=probabilities,
                distances=distance,
                allowed=allowed,
                beyond=self.reject_beyond if self.rule.measure == "mahalanobis" else None,
            )
        else:
            chosen = given or self.rule.predict(pixels, probabilities=probabilities)
            if allowed is not None and decided is not None:
                chosen = self._limited(chosen, pixels, allowed, decided[:count])
        if decided is not None:
            # Only a rule that cannot measure the pixel disagrees with a decision already made.
            chosen = replace(chosen, winners=np.minimum(chosen.winners, decided[:count]))
        return self._thresholded(chosen, pixels, reasons[:count], distance)

    def _limited(
        self, free: Prediction, pixels: np.ndarray, allowed: np.ndarray, decided: np.ndarray
    ) -> Prediction:
        """Hold a learner's choices to the classes that the regions allow."""
        count = len(decided)
        open_to = np.maximum.reduceat(allowed, self.starts[:-1])[:, :count].view(bool)
        winners = np.where(decided == ASK, free.winners, decided)
        redo = np.flatnonzero((decided == ASK) & ~open_to[free.winners, np.arange(count)])
        scores = free.probabilities
        if scores is None:
            scores = self.rule.predict(pixels.take(redo, axis=1), probabilities=True).probabilities
        else:
            scores = scores[:, redo]
        assert scores is not None
        scores = scores * open_to[:, redo]
        winners[redo] = scores.argmax(axis=0)
        if len(stuck := redo[~scores.any(axis=0)]):
            assert self.gaussian is not None
            among = take_padded(allowed, stuck)
            winners[stuck] = self.gaussian.predict(
                pixels.take(stuck, axis=1), allowed=among
            ).winners
        return replace(free, winners=winners)

    def _thresholded(
        self, chosen: Prediction, pixels: np.ndarray, reasons: np.ndarray, with_distance: bool
    ) -> Decision:
        winners = np.ascontiguousarray(chosen.winners, np.uint16)
        distance, confidence = chosen.distances, None
        measure = self.rule if isinstance(self.rule, SignatureRule) else self.gaussian
        if distance is None and with_distance:
            distance = self._distances(measure, pixels, winners)
        if chosen.probabilities is not None:
            confidence = np.empty(len(winners))
            pick(np.ascontiguousarray(chosen.probabilities), winners, confidence)

        failures = []
        if chosen.outliers is not None:
            failures.append(chosen.outliers)
        elif self.reject_beyond is not None:
            known = distance if measure is self.gaussian else None
            gaussian = self._distances(self.gaussian, pixels, winners) if known is None else known
            failures.append(gaussian > self.reject_beyond)
        if self.max_distance is not None and distance is not None:
            failures.append(distance > self.max_distance)
        if self.min_confidence is not None and confidence is not None:
            failures.append(confidence < self.min_confidence)
        for failed in failures:
            reject(failed, self.class_count, _REJECTED, winners, reasons)
        return Decision(winners, reasons, chosen.probabilities, confidence, distance)

    def _distances(
        self, rule: SignatureRule | None, pixels: np.ndarray, winners: np.ndarray
    ) -> np.ndarray:
        assert rule is not None
        class_indexes = np.repeat(
            np.arange(self.class_count, dtype=np.uint16), np.diff(self.starts)
        )
        allowed = np.zeros((len(class_indexes), padded(len(winners))), np.uint8)
        np.equal(class_indexes[:, None], winners, out=allowed[:, : len(winners)].view(bool))
        distances = rule.predict(pixels, distances=True, allowed=allowed).distances
        assert distances is not None
        return distances
