"""Making a tree of products cheaper by simulated annealing: (A·B)·C becomes (A·C)·B, which changes one array only."""

from __future__ import annotations

import heapq
import math
import random

from maxent_cvx import limits
from maxent_cvx.compilers.pairing import Tree

_MULTIPLICATIONS_AN_ENTRY = 32  # BLAS does so many in the time that it takes to store an entry and lay it out anew
_BITS_A_DOUBLING = 4  # a set of variables is a whole number, whose number of bits grows as the log of its entries
_NEGLIGIBLE = 2.0**-14  # of the largest array: smaller ones are left as they are
_MOST_ARRAYS = 500
_HOTTEST, _COLDEST = 0.25, 0.005  # the relative loss of a rotation that is taken with the chance 1/e
_ROUNDS = 20


def cost(tree: Tree) -> float:
    """The time of a forward pass, in entries."""
    scopes = tree.scopes
    return sum(
        tree.entries(scopes[array]) + tree.entries(scopes[first] | scopes[second]) / _MULTIPLICATIONS_AN_ENTRY
        for array, (first, second) in tree.pairs.items()
    )


def annealed(tree: Tree, rotations: int) -> Tree:
    """The cheapest tree that some tries to rotate its larger products find."""
    entries = list(map(tree.entries, tree.scopes))
    largest = heapq.nlargest(_MOST_ARRAYS, range(len(entries)), key=entries.__getitem__)
    large = {array for array in largest if entries[array] >= _NEGLIGIBLE * entries[largest[0]]}
    movable = [array for array, pair in tree.pairs.items() if not large.isdisjoint((array, *pair))]
    pairs = {array: tree.pairs[array] for array in movable}
    arrays = {*pairs, *(operand for pair in pairs.values() for operand in pair)}
    bits, owners = {}, list[int]()
    for variable in sorted(frozenset().union(*(tree.scopes[array] for array in arrays))):
        width = max(1, round(_BITS_A_DOUBLING * math.log2(tree.sizes[variable])))
        bits[variable] = ((1 << width) - 1) << len(owners)
        owners += [variable] * width
    masks = {array: sum(bits[variable] for variable in tree.scopes[array]) for array in arrays}
    pairs, masks = _search(pairs, masks, rotations)
    scopes = list(tree.scopes)
    for array in pairs:
        variables, mask = [], masks[array]
        while mask:
            variables.append(owners[mask.bit_length() - 1])
            mask ^= bits[variables[-1]]
        scopes[array] = frozenset(variables)
    return min(tree, Tree(tree.sizes, tree.leaves, scopes, tree.pairs | pairs), key=cost)


def _search(
    pairs: dict[int, tuple[int, int]], masks: dict[int, int], rotations: int
) -> tuple[dict[int, tuple[int, int]], dict[int, int]]:
    entries = [2.0 ** min(bits / _BITS_A_DOUBLING, 1000) for bits in range(max(masks.values()).bit_length() + 1)]
    products = [size / _MULTIPLICATIONS_AN_ENTRY for size in entries]
    uniform, arrays = random.Random(0).random, list(pairs)
    gain, best = 0.0, (0.0, dict(pairs), dict(masks))
    for done in range(_ROUNDS):
        limits.checkpoint("planning the products of tables")
        heat = _HOTTEST * (_COLDEST / _HOTTEST) ** (done / (_ROUNDS - 1))
        for top in arrays * (1 + rotations // (_ROUNDS * len(arrays))):
            middle, outer = pairs[top]
            if middle not in pairs or (outer in pairs and uniform() < 0.5):
                middle, outer = outer, middle
                if middle not in pairs:
                    continue
            stays, moves = pairs[middle]
            if uniform() < 0.5:
                stays, moves = moves, stays
            a, b, c, old = masks[stays], masks[moves], masks[outer], masks[middle]
            new = (a | c) & (b | masks[top])
            before = entries[old.bit_count()] + products[(a | b).bit_count()] + products[(old | c).bit_count()]
            after = entries[new.bit_count()] + products[(a | c).bit_count()] + products[(new | b).bit_count()]
            if after <= before or uniform() < (before / after) ** (1 / heat):
                pairs[middle], pairs[top], masks[middle] = (stays, outer), (middle, moves), new
                gain += before - after
        if gain > best[0]:
            best = gain, dict(pairs), dict(masks)
    return best[1:]
