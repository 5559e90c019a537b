"""Finding the copies of one picture among fingerprints, in time that grows little faster than their count."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from resnet_cli.data.copies.fingerprints import Fingerprints
from resnet_cli.data.sources.source import Indices

# Distances between looks, in bits of 192. Unrelated pictures are about 96 apart.
_SAME = 4  # copies, even in a set of look-alikes such as digits
_CLOSE = 24  # copies, if neither picture has a look-alike
_ALIKE = 48  # a look-alike is further away than _CLOSE, and at most this far
_COLOUR_LEVELS = 3  # by which the mean colours of copies may differ
_MOST_COPIES = 12  # more than this are different pictures, such as frames from a fixed camera

_ALL_PAIRS_UP_TO = 600
_NEIGHBOURS = 3
_BITS_SET = np.array([number.bit_count() for number in range(256)], np.uint8)


def copy_groups(prints: Fingerprints) -> Indices:
    """For each fingerprint, the index of the first that is of the same picture."""
    _, firsts, distinct_of = np.unique(prints["digest"], return_index=True, return_inverse=True)
    groups = _components(len(firsts), *_copies(prints[firsts]))
    crowded = np.bincount(groups)[groups] > _MOST_COPIES
    groups = np.where(crowded, np.arange(len(groups)), groups)[distinct_of]
    _, leaders, group_of = np.unique(groups, return_index=True, return_inverse=True)
    return leaders[group_of]


def among(prints: Fingerprints, others: Fingerprints) -> NDArray[np.bool_]:
    """Which of `prints` are of a picture that `others` have too."""
    return copy_groups(np.concatenate([others, prints]))[len(others) :] < len(others)


def _copies(prints: Fingerprints) -> tuple[Indices, Indices]:
    """Pairs of indices."""
    visible = np.flatnonzero(prints["look"].any(axis=1))
    looks, colours = prints["look"][visible], prints["colour"][visible].astype(np.int16)
    has_look_alike = np.zeros(len(looks), bool)
    close = []
    for first, second, distances in _compared(looks):
        alike = (distances > _CLOSE) & (distances <= _ALIKE)
        has_look_alike[first[alike]] = has_look_alike[second[alike]] = True
        near = np.flatnonzero(distances <= _CLOSE)
        near = near[abs(colours[first[near]] - colours[second[near]]).max(axis=1) <= _COLOUR_LEVELS]
        close.append(np.array([first[near], second[near], distances[near]], np.int32))
    first, second, distances = np.concatenate(close, axis=1)
    copies = (distances <= _SAME) | ~(has_look_alike[first] | has_look_alike[second])
    return visible[first[copies]], visible[second[copies]]


def _compared(looks: NDArray[np.uint64]) -> Iterator[tuple[Indices, Indices, NDArray[np.uint64]]]:
    """Batches of pairs with their distances.

    A large set is sorted 24 times, by the bits from each byte on. Close looks are neighbours in some order.
    """
    if len(looks) <= _ALL_PAIRS_UP_TO:
        first, second = np.triu_indices(len(looks), 1)
        yield first, second, _bits_set(looks[first] ^ looks[second])
        return
    octets = looks.view(np.uint8)
    for start in range(octets.shape[1]):
        keys = octets.take(range(start, start + 8), axis=1, mode="wrap").view(">u8").ravel()
        order = np.argsort(keys.astype(np.uint64), kind="stable")
        ordered = looks.take(order, axis=0)
        for step in range(1, _NEIGHBOURS + 1):
            yield order[:-step], order[step:], _bits_set(ordered[:-step] ^ ordered[step:])


def _bits_set(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """In each row of (N, 3)."""
    is_numpy_2 = hasattr(np, "bitwise_count")
    counts = np.bitwise_count(words) if is_numpy_2 else _BITS_SET[words.view(np.uint8)]
    return np.asarray(np.einsum("ij->i", counts))


def _components(count: int, first: Indices, second: Indices) -> Indices:
    """For each of `count` points, the lowest one that the pairs connect it to."""
    roots = np.arange(count)
    while (roots[first] != roots[second]).any():
        ends = roots[first], roots[second]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots
