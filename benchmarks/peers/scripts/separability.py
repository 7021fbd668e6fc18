"""The separability of stored signatures, in all their bands or in each subset."""

import pickle
from itertools import combinations

import numpy as np
from job import MODEL, TASK

(all_means, all_spreads), _ = pickle.loads(MODEL.read_bytes())


def jeffries_matusita(subsets: np.ndarray) -> np.ndarray:
    """The average over the pairs of classes, for each row of band indexes."""
    means, spreads = all_means[:, subsets], all_spreads[:, subsets[..., None], subsets[:, None]]
    a, b = np.triu_indices(len(means), 1)
    gap, pooled = means[a] - means[b], (spreads[a] + spreads[b]) / 2
    own, both = np.linalg.slogdet(spreads)[1], np.linalg.slogdet(pooled)[1]
    distance = (gap * np.linalg.solve(pooled, gap[..., None])[..., 0]).sum(axis=-1)
    return (2 - 2 * np.exp(-distance / 8 - both / 2 + (own[a] + own[b]) / 4)).mean(axis=0)


bands = range(all_means.shape[1])
for size in range(1, 7) if TASK == "signatures subsets" else [len(bands)]:
    print(jeffries_matusita(np.array(list(combinations(bands, size)))).max())
