import random
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import permutations
from math import prod

import numpy as np
import pytest

from gramfit import GramfitError
from gramfit.scratch import inverse, multiply, transpose


def determinant(A):
    """Leibniz's formula, in fractions."""
    n = len(A)
    return sum(
        (-1) ** sum(p[i] > p[j] for j in range(n) for i in range(j))
        * prod(Fraction(A[i][p[i]]) for i in range(n))
        for p in permutations(range(n))
    )


def cramer_inverse(A):
    def minor(i, j):
        return [row[:j] + row[j + 1 :] for k, row in enumerate(A) if k != i]

    n, whole = len(A), determinant(A)
    return [
        [(-1) ** (i + j) * determinant(minor(j, i)) / whole for j in range(n)] for i in range(n)
    ]


def test_transpose_and_multiply():
    A = [[1, 2, 3], [4, 5, 6]]
    assert transpose(A) == [[1, 4], [2, 5], [3, 6]]
    assert multiply(A, transpose(A)) == [[14, 32], [32, 77]]
    assert multiply(np.array([[2**62]]), np.array([[4]])) == [[2**64]]


@pytest.mark.parametrize("kind", [float, Fraction, Decimal])
def test_inverse_keeps_the_kind_of_number_and_its_argument(kind):
    A = [[kind(0), kind(2)], [kind(4), kind(1)]]
    B = inverse(A)
    assert B == [[-0.125, 0.25], [0.5, 0]]
    assert {type(b) for row in B for b in row} == {kind}
    assert A == [[0, 2], [4, 1]]


def test_a_swap_is_its_own_inverse():
    assert repr(inverse([[0, 1], [1, 0]])) == "[[0.0, 1.0], [1.0, 0.0]]"


def test_decimals_come_back_at_the_callers_precision():
    with localcontext(prec=5):
        assert inverse([[Decimal(3)]]) == [[Decimal("0.33333")]]


@pytest.mark.parametrize("spread", [0, 10, 70])
def test_inverse_is_correctly_rounded_in_any_units(spread):
    rng = random.Random(spread)
    for _ in range(40):
        r, c = ([10.0 ** rng.randint(-spread, spread) for _ in range(4)] for _ in "rc")
        A = [[rng.gauss(0, 1) * a * b * (rng.random() < 0.8) for b in c] for a in r]
        if determinant(A):
            assert inverse(A) == [[float(b) for b in row] for row in cramer_inverse(A)]


def test_the_hilbert_matrix_has_a_whole_inverse():
    H = [[Fraction(1, i + j + 1) for j in range(3)] for i in range(3)]
    assert inverse(H) == [[9, -36, 30], [-36, 192, -180], [30, -180, 180]]


@pytest.mark.parametrize("kind", [int, float, Fraction, Decimal, lambda a: a / 10, lambda a: a / 7])
def test_singular_in_every_kind_of_number(kind):
    with pytest.raises(GramfitError, match="singular"):
        inverse([[kind(a) for a in row] for row in [[1, 2, 3], [4, 5, 6], [7, 8, 9]]])


def test_products_of_low_rank_and_blocks_of_zeros_are_singular():
    rng = np.random.default_rng(0)
    for n in list(range(3, 9)) * 15:
        units = 10.0 ** rng.integers(-20, 20, size=(2, n))
        low_rank = rng.normal(size=(n, n - 1)) @ rng.normal(size=(n - 1, n))
        hollow = rng.normal(size=(n, n))
        hollow[:3, 2:] = 0
        for A in (low_rank * np.outer(*units), rng.permutation(rng.permutation(hollow), axis=1)):
            with pytest.raises(GramfitError, match="singular"):
                inverse(A.tolist())


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (transpose, [[[1, 2], [3]]], r"ragged.*A\[1\]"),
        (transpose, [[]], "empty"),
        (transpose, [[1, 2]], r"A\[0\] must be a list"),
        (transpose, [[["1"]]], r"A\[0\]\[0\] is '1'"),
        (multiply, [[[1, 2]], [[1, 2]]], "1x2 matrix by a 1x2"),
        (multiply, [[[0.5]], [[Decimal(1)]]], "don't mix"),
        (inverse, [[[1, 2]]], "square"),
        (inverse, [[[float("nan")]]], "finite"),
        (inverse, [[[0]]], "singular"),
        (inverse, [[[1e-320]]], "too large"),
    ],
)
def test_each_mistake_has_its_own_message(function, arguments, message):
    with pytest.raises(GramfitError, match=message):
        function(*arguments)
