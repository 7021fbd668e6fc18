"""Disjoint sets, each of which goes by its lowest member."""

from numpy import ndarray

from rsclass.kernels import jit, kernel


@jit
def root(parents: ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@jit
def union(parents: ndarray, first: int, second: int) -> None:
    first, second = root(parents, first), root(parents, second)
    parents[max(first, second)] = min(first, second)


@kernel
def number_components(first: ndarray, second: ndarray, nodes: ndarray) -> None:
    """`nodes` counts from 0. Each gets its component's number, in the order that they start."""
    for link in range(len(first)):
        union(nodes, first[link], second[link])
    count = 0
    for node in range(len(nodes)):
        is_root = nodes[node] == node
        nodes[node] = count if is_root else nodes[nodes[node]]
        count += is_root
