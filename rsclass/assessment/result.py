"""An assessment, and the JSON document that every table and report is made from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rsclass.assessment.cautions import cautions
from rsclass.assessment.estimates import Estimates, IntervalEstimate, estimate
from rsclass.assessment.inputs import AssessmentInput


@dataclass(frozen=True)
class Assessment:
    inputs: AssessmentInput
    estimates: Estimates
    cautions: list[str]

    @classmethod
    def of(cls, inputs: AssessmentInput, seed: int = 0) -> "Assessment":
        estimates = estimate(
            inputs.crosstab, inputs.design, independent=inputs.unit != "pixels", seed=seed
        )
        return cls(inputs, estimates, cautions(inputs, estimates))

    @property
    def overall_accuracy(self) -> float:
        assert self.estimates.overall.value is not None
        return self.estimates.overall.value

    def to_json(self) -> dict[str, Any]:
        inputs, estimates, crosstab = self.inputs, self.estimates, self.inputs.crosstab
        design, matrix, ids = inputs.design, crosstab.matrix(), crosstab.legend.ids
        rows = len(ids) + bool(matrix[-1].any())
        spare = (inputs.unclassified_id, 0, max(ids) + 1)
        unclassified = next(code for code in spare if code is not None and code not in ids)
        quantity, allocation = estimates.disagreement
        return {
            "map": inputs.name,
            "reference": inputs.reference_name,
            "samples": crosstab.samples,
            "unit": inputs.unit,
            "groups": None if crosstab.groups is None else len(crosstab.group_scores()[0]),
            "design": design.name if design else None,
            "estimator": design.estimator if design else "counts",
            "intervals": estimates.intervals,
            **_entries("overall_accuracy", estimates.overall),
            "kappa": estimates.kappa,
            "kappa_variance": estimates.kappa_variance,
            "quantity_disagreement": quantity,
            "allocation_disagreement": allocation,
            "row_ids": [*ids, unclassified][:rows],
            "column_ids": ids,
            "matrix": matrix[:rows].tolist(),
            "matrix_shares": estimates.shares[:rows].tolist(),
            "classes": self._classes(matrix),
            "strata": self._strata(),
            "pairing": inputs.pairing.to_json() if inputs.pairing else None,
            "left_out": {reason: count for reason, count in inputs.left_out.items() if count},
            "reference_is_training": inputs.is_training,
            "cautions": self.cautions,
        }

    def _classes(self, matrix: np.ndarray) -> list[dict[str, Any]]:
        estimates, f1 = self.estimates, self.estimates.f1
        return [
            {
                "id": item.id,
                "name": item.name,
                "colour": item.colour,
                "map_samples": int(matrix[i].sum()),
                "reference_samples": int(matrix[:, i].sum()),
                **_entries("users_accuracy", estimates.users[i]),
                **_entries("producers_accuracy", estimates.producers[i]),
                "f1": f1[i],
                **self._area(i),
            }
            for i, item in enumerate(self.inputs.crosstab.legend)
        ]

    def _area(self, position: int) -> dict[str, Any]:
        design, mapped = self.inputs.design, self.inputs.mapped_hectares
        if design is None or self.estimates.areas is None:
            return {}
        share, strata = self.estimates.areas[position], design.strata
        entries = _entries("area_share", share)
        if strata.hectares is None:
            entries |= _entries("area_pixels", share, float(strata.sizes.sum()))
            entries |= _entries("area_ha", IntervalEstimate(None))
        else:
            entries |= _entries("area_ha", share, float(strata.hectares.sum()))
        return {**entries, "mapped_area_ha": None if mapped is None else float(mapped[position])}

    def _strata(self) -> list[dict[str, Any]] | None:
        if (design := self.inputs.design) is None:
            return None
        strata = zip(design.strata.to_json(), design.sampled, strict=True)
        return [{**stratum, "samples": int(count)} for stratum, count in strata]


def _entries(key: str, estimate: IntervalEstimate, scale: float = 1.0) -> dict[str, Any]:
    value, half, interval = estimate.value, estimate.half_width, estimate.interval
    return {
        key: None if value is None else value * scale,
        f"{key}_ci95": None if half is None else half * scale,
        f"{key}_interval": None if interval is None else [end * scale for end in interval],
    }
