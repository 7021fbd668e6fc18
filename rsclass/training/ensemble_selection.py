"""Choose an ensemble from held-out probabilities, by bagged selection (Caruana and others 2004)."""

from dataclasses import dataclass, replace

import numpy as np

from rsclass.samples import rows_by_class
from rsclass.training.validation import ClusteredMean

_BAGS = 50
_ROUNDS = 20
_MOST_MEMBERS = 8
_MOST_CLUSTERS = 200  # more groups than this are resampled in clusters
_PRIOR_GROUPS = 20  # with this many groups for each class, validation has half of its say
_MOST_SELECTED = 0.7  # of the vote: even hundreds of groups overfit a selection
_LEAST_SHARE = 0.04
_COST_POWER = 0.03  # twice the cost of applying an ensemble must buy 2% of its Brier score


@dataclass(frozen=True)
class Library:
    """What each candidate made of pixels that it was not fitted to."""

    probabilities: np.ndarray  # (candidates, classes, pixels)
    costs: np.ndarray  # of applying each candidate, in any one unit
    burdens: np.ndarray  # of fitting each, as a share of what all the members may take
    priors: np.ndarray  # the shares of the fixed recipe
    classes: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Library":
        return replace(
            self,
            probabilities=self.probabilities[:, :, rows],
            classes=self.classes[rows],
            groups=self.groups[rows],
            weights=self.weights[rows],
        )

    def mixed(self, shares: np.ndarray) -> np.ndarray:
        """The probabilities of the ensemble that gives each candidate its share."""
        members = np.flatnonzero(shares)
        return np.einsum("m,mcp->cp", shares[members], self.probabilities[members])

    def hits(self, shares: np.ndarray) -> np.ndarray:
        return (self.mixed(shares).argmax(axis=0) == self.classes).astype(float)

    def estimate(self, scores: np.ndarray) -> ClusteredMean:
        return ClusteredMean.of(scores, self.groups, self.weights)


def trust(classes: np.ndarray, groups: np.ndarray) -> float:
    """The say that validation has. A few groups a class cannot rank candidates."""
    counts = [len(np.unique(groups[rows])) for _, rows in rows_by_class(classes)]
    odds = (float(np.median(counts)) / _PRIOR_GROUPS) ** 3
    return odds / (1 + odds)


def select_ensemble(library: Library, say: float, seed: int) -> np.ndarray:
    """Each candidate's share: validation's choice, as far as its `say` goes, and the recipe's."""
    products = error_products(library)
    overall = products.sum(axis=0)
    chosen = _imitation(_bagged(products, seed), overall, library.burdens)
    selected = say * _MOST_SELECTED
    shares = selected * _thrifty(chosen, overall, library.costs) + (1 - selected) * library.priors
    shares[shares < _LEAST_SHARE] = 0
    return shares / shares.sum()


def error_products(library: Library) -> np.ndarray:
    """For each cluster of groups, the matrix whose quadratic form in the shares is its Brier score.

    That score moves with every pixel, so it overfits less than accuracy does, and the form makes
    a round of selection independent of the number of pixels.
    """
    clusters = np.unique(library.groups, return_inverse=True)[1] % _MOST_CLUSTERS
    positions = np.arange(library.probabilities.shape[1])[:, None]
    products = []
    for cluster in range(clusters.max() + 1):
        part = library.take(clusters == cluster)
        errors = part.probabilities.astype(float) - (part.classes == positions)
        products.append(np.einsum("acp,bcp->ab", errors * part.weights, errors))
    return np.array(products)


def greedy_shares(products: np.ndarray, burdens: np.ndarray) -> np.ndarray:
    """Add, with replacement, the candidate that most lowers the quadratic form."""
    votes = np.zeros(len(products))
    for _ in range(_ROUNDS):
        scores = 2 * np.einsum("ab,b->a", products, votes) + products.diagonal()
        members = votes > 0
        room = (members.sum() < _MOST_MEMBERS) & (burdens[members].sum() + burdens <= 1)
        votes[np.where(members | room, scores, np.inf).argmin()] += 1
    return votes / _ROUNDS


def _bagged(products: np.ndarray, seed: int) -> np.ndarray:
    """The mean of selections, each from half the candidates and on groups weighted at random."""
    random, (clusters, count, _) = np.random.default_rng(seed), products.shape
    shares = np.zeros(count)
    for _ in range(_BAGS):
        resampled = np.einsum("g,gab->ab", random.exponential(size=clusters), products)
        # Half of a handful would too often hold nothing but a poor candidate.
        drawn = random.permutation(count)[: max(count // 2, _MOST_MEMBERS)]
        shares[drawn] += greedy_shares(resampled[np.ix_(drawn, drawn)], np.zeros(len(drawn)))
    return shares / _BAGS


def _imitation(wanted: np.ndarray, products: np.ndarray, burdens: np.ndarray) -> np.ndarray:
    """The few members whose probabilities are nearest to those of the `wanted` ensemble."""
    departures = np.eye(len(wanted)) - wanted
    return greedy_shares(np.einsum("ia,ab,jb->ij", departures, products, departures), burdens)


def _thrifty(shares: np.ndarray, products: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Drop, one by one, the members that do not earn the cost of applying them."""

    def price(shares: np.ndarray) -> float:
        return float(shares @ products @ shares * costs[shares > 0].sum() ** _COST_POWER)

    while len(members := np.flatnonzero(shares)) > 1:
        others = shares * (members[:, None] != np.arange(len(shares)))
        best = min(others / others.sum(axis=1, keepdims=True), key=price)
        if price(best) > price(shares):
            break
        shares = best
    return shares
