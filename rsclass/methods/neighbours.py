"""k nearest neighbours."""

from dataclasses import dataclass, replace

import numpy as np

from rsclass.errors import OptionError
from rsclass.kernels.dense import BLOCK, pack_layer
from rsclass.kernels.neighbours import LEAF_SAMPLES, SampleTree, Scratch, locate, vote_by_neighbours
from rsclass.methods.base import Learner, Prediction, require
from rsclass.methods.hamming import HammingNeighbours
from rsclass.methods.learners import Examples
from rsclass.methods.signatures import Signature, pooled_covariance

_BOXED_AXES, _LEADING_AXES = 8, 48
_CELL_BITS, _KEY_BITS, _INDEX_BITS = 8, 28, 32


@dataclass(frozen=True)
class Neighbours:
    k: int
    tree: SampleTree
    cells: np.ndarray
    cell_codes: np.ndarray
    manhattan: bool

    def predict(self, pixels: np.ndarray, *, probabilities: bool = False) -> Prediction:
        (bands, count), classes = pixels.shape, len(self.tree.class_weights)
        scratch = Scratch.of(bands, self.tree.rough_samples.shape[1], self.k, classes)
        # Similar pixels search the same boxes, so they share the lanes well.
        keys = np.empty(count, np.int64)
        locate(pixels, self.tree.mean, self.cells, self.cell_codes, scratch, keys)
        keys.sort()
        order = keys & (1 << _INDEX_BITS) - 1
        winners = np.empty(count, np.uint16)
        scores = np.empty((classes, count)) if probabilities else None
        pixels, manhattan = pixels.take(order, axis=1, mode="wrap"), self.manhattan or None
        vote_by_neighbours(pixels, order, self.tree, manhattan, scratch, winners, scores)
        if scores is not None:
            scores /= scores.sum(axis=0)
        return Prediction(winners, scores)


def fit_knn(examples: Examples, *, k: int, weights: str, metric: str) -> Learner:
    if k > len(examples.classes):
        raise OptionError(
            f"k={k} is more than the {len(examples.classes)} training pixels. Lower it."
        )
    scaling = examples.scaling()
    scaled = scaling(examples.values)
    matrix = np.eye(examples.bands)
    if metric == "mahalanobis":
        parts = replace(examples, values=scaled).moments()
        pooled = pooled_covariance([Signature.of(i, part) for i, part in enumerate(parts)])
        matrix = np.linalg.inv(np.linalg.cholesky(pooled))
    if metric in ("euclidean", "mahalanobis"):
        # Turning to the principal axes keeps every distance, and makes the tree's boxes tight.
        points = scaled @ matrix.T
        matrix = np.linalg.eigh(points.T @ points).eigenvectors.T[::-1] @ matrix
    counts = np.bincount(examples.classes)
    arrays = {
        "samples": examples.values,
        "labels": examples.classes.astype(np.int32),
        "mean": scaling.mean,
        "matrix": matrix / scaling.deviation,
        "class_weights": counts.mean() / counts if examples.balance else np.ones(len(counts)),
    }
    return Learner("neighbours", arrays, {"k": k, "weights": weights, "metric": metric})


def load(learner: Learner, bands: int, classes: int) -> Neighbours | HammingNeighbours:
    samples = learner.array("samples", np.float64, None, bands)
    labels = learner.array("labels", np.int32, len(samples))
    mean = learner.array("mean", np.float64, bands)
    matrix = learner.array("matrix", np.float64, bands, bands)
    class_weights = learner.array("class_weights", np.float64, classes)
    k = learner.choice("k", *range(1, min(len(samples), 1000) + 1))
    require(labels.min() >= 0 and labels.max() < classes, "a sample's class is unknown")
    require(((class_weights > 1e-9) & (class_weights < 1e9)).all(), "a class's weight is absurd")
    require(
        max(np.abs(part).max() for part in (samples, mean, matrix)) < 1e50, "a sample is absurd"
    )
    metric = learner.choice("metric", "euclidean", "mahalanobis", "manhattan", "hamming")
    by_distance = learner.choice("weights", "distance", "uniform") == "distance"
    if metric == "hamming":
        return HammingNeighbours.of(samples, np.diag(class_weights)[labels], int(k), by_distance)

    points = (samples - mean) @ matrix.T
    require(np.abs(points).max() < 1e15, "its samples are not scaled")
    order, nodes, boxes = _build_tree(points[:, :_BOXED_AXES])
    axes, scales, measured = bands, np.empty(0), points
    if metric == "euclidean" and bands >= 2 * _LEADING_AXES and _leading_axes_suffice(points, k):
        # The matrix scales the bands and then turns them, which changes no distance.
        axes, scales = _LEADING_AXES, np.linalg.norm(matrix, axis=0)
        measured = (samples - mean) * scales
    tree = SampleTree(
        mean=mean,
        projection=pack_layer(matrix[:axes]),
        scales=scales,
        samples=measured[order],
        rough_samples=np.ascontiguousarray(points[order, :axes]).astype(np.float32),
        labels=labels[order].astype(np.int64),
        nodes=nodes,
        boxes=boxes.astype(np.float32),
        class_weights=class_weights,
        by_distance=by_distance,
    )
    cells = _z_order(points[:, :BLOCK], matrix[:BLOCK])
    return Neighbours(int(k), tree, *cells, metric == "manhattan")


def _leading_axes_suffice(points: np.ndarray, k: int) -> bool:
    """Whether they alone rule out nearly all but a sample's neighbours. It decides only speed."""
    probes = points[:: -(-len(points) // 32)]

    def squares(axes: slice) -> np.ndarray:
        near, far = probes[:, axes], points[:, axes]
        return (near**2).sum(axis=1)[:, None] + (far**2).sum(axis=1) - 2 * near @ far.T

    reach = np.sort(squares(slice(None)))[:, [min(k, len(points) - 1)]]
    return bool((squares(slice(_LEADING_AXES)) <= reach).sum(axis=1).mean() <= 3 * (k + 1))


def _build_tree(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Halve along the widest axis, a whole level at a time.

    Returns the samples' order, the nodes and their boxes.
    """
    order, columns = np.arange(len(points)), np.ascontiguousarray(points.T)
    firsts, sizes = np.array([0]), np.array([len(points)])
    nodes, boxes, count = [], [], 1
    while len(sizes):
        starts, owners = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
        places = np.arange(len(owners)) + (firsts - starts)[owners]
        inside = columns.take(order[places], axis=1)
        boxes.append([bound.reduceat(inside, starts, axis=1) for bound in (np.minimum, np.maximum)])
        sums, squares = (np.add.reduceat(part, starts, axis=1) for part in (inside, inside**2))
        axes = (squares - sums**2 / sizes).argmax(axis=0)
        by_value = inside[axes[owners], np.arange(len(owners))].argsort()
        order[places] = order[places][by_value[owners[by_value].argsort(kind="stable")]]

        is_split, halves = sizes > LEAF_SAMPLES, sizes // 2
        children = is_split * (count + 2 * is_split.cumsum() - 2)
        nodes.append(np.column_stack([firsts, firsts + sizes, children, axes]))
        firsts = np.column_stack([firsts, firsts + halves])[is_split].ravel()
        sizes = np.column_stack([halves, sizes - halves])[is_split].ravel()
        count += len(sizes)
    return order, np.concatenate(nodes), np.concatenate(boxes, axis=2).T.copy()


def _z_order(points: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A layer from bands to cell numbers, and each cell's bits in a key that sorts by place."""
    cells = np.arange(1 << _CELL_BITS)
    widths = 8 * np.maximum(points.std(axis=0), 1e-9)
    codes = np.zeros((len(widths), len(cells)), np.int64)
    # Each bit halves the axis whose cells are still the widest.
    halvings = [
        (-width / 2**n, axis, n) for axis, width in enumerate(widths) for n in range(_CELL_BITS)
    ]
    for place, (_, axis, n) in enumerate(sorted(halvings)[:_KEY_BITS]):
        codes[axis] |= (cells >> (_CELL_BITS - 1 - n) & 1) << (_INDEX_BITS + _KEY_BITS - 1 - place)
    return pack_layer(matrix * (len(cells) / widths)[:, None], len(cells) / 2), codes
