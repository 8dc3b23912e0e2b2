"""Semidefinite programs: exact solutions, also without an interior, and none where none exists."""

import random
from fractions import Fraction

import clarabel
import numpy as np
import pytest
from flint import fmpq

from verify.analysis.semidefinite import VARIABLE as t
from verify.analysis.semidefinite import Budget, Program, polynomial
from verify.analysis.semidefinite.rounding import squares


def assert_sum_of_squares(solution, required, matrix):
    squares = solution.squares(required)
    assert all(min(weight.coeffs()) >= 0 for weight, _ in squares)
    for i, j in np.ndindex(len(matrix), len(matrix)):
        total = sum(weight * vector[i] * vector[j] for weight, vector in squares)
        assert total == solution.polynomial(matrix[i][j])


def test_the_least_value_is_a_short_decimal_just_above_the_optimum():
    program = Program()
    c = program.unknown()
    matrix = [[c, 2], [2, 2 * c]]
    required = program.require_semidefinite(matrix)
    solution = program.minimise(c)
    assert solution.value(c) == Fraction("1.42")
    assert_sum_of_squares(solution, required, matrix)


def test_a_polynomial_need_be_semidefinite_only_from_zero_on():
    program = Program()
    c = program.unknown()
    matrix = [[t**3 - 3 * t + c, 0], [0, t + 1]]
    required = program.require_semidefinite(matrix)
    solution = program.minimise(c, slack=0.001)
    assert 2 < solution.value(c) <= Fraction("2.002")
    assert_sum_of_squares(solution, required, matrix)


@pytest.mark.parametrize("seed", range(12))
def test_programs_whose_solutions_are_all_singular(seed):
    """In a hidden basis, one corner is 0, and then a second one has to be."""
    random = np.random.default_rng(seed)
    program = Program()
    a, b, c, d = (program.unknown() for _ in range(4))
    third = Fraction(1, 3)
    hidden = np.array(
        [[0, a - third, 0, 0], [a - third, b, 0, 0], [0, 0, third - a, c - 2], [0, 0, c - 2, d]]
    )
    basis = (np.tril(random.integers(-1, 2, (4, 4)), -1) + np.eye(4, dtype=int)).astype(object)
    matrix = basis.T @ hidden @ basis
    required = program.require_semidefinite(matrix)
    solution = program.solve()
    assert (solution.value(a), solution.value(c)) == (third, 2)
    assert_sum_of_squares(solution, required, matrix)


def test_a_double_root_is_found_exactly():
    program = Program()
    c = program.unknown()
    matrix = [[(3 * t - 2) ** 2, c * t - 1], [c * t - 1, t + 5]]
    required = program.require_semidefinite(matrix)
    solution = program.solve()
    assert solution.value(c) == Fraction(3, 2)
    assert_sum_of_squares(solution, required, matrix)


def test_a_nearly_feasible_program_has_no_solution():
    program = Program()
    c, d = program.unknown(), program.nonnegative()
    program.require_semidefinite([[c, 1], [1, -d]])
    assert program.minimise(c) is None


def test_equations_that_contradict_each_other():
    program = Program()
    c = program.unknown()
    program.require_zero(c * (1 + t) - 1)
    assert program.solve() is None


def test_simple_unknowns_are_zero_where_they_can_be():
    program = Program()
    a, b = program.nonnegative(1), program.nonnegative()
    program.require_semidefinite([[a + b - Fraction(22, 7)]])
    solution = program.solve(simple=[a, b])
    assert solution.polynomial(a) == polynomial(0)
    assert solution.value(b) >= Fraction(22, 7)
    assert solution.value(b).denominator <= 10


def test_a_spent_budget_gives_no_solution_that_lacks_an_equation():
    for work in (0, 0.3, 1, 10, 100, 1000, 10_000):
        program = Program(Budget(work))
        a, b = program.nonnegative(), program.nonnegative()
        program.require_zero(a + b - 3)
        program.require_zero(a - 2 * b)
        solution = program.solve()
        assert solution is None or (solution.value(a), solution.value(b)) == (2, 1)
    assert solution


def test_a_panic_is_a_failure_and_an_interrupt_is_not(monkeypatch):
    def raising(error):
        def solver(*_):
            raise error

        monkeypatch.setattr(clarabel, "DefaultSolver", solver)

    program = Program()
    program.nonnegative()
    raising(type("PanicException", (BaseException,), {})())
    assert program.solve() is None
    raising(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        program.solve()


@pytest.mark.parametrize(
    ("digits", "rank", "is_rounded"), [(2, 6, False), (2, 3, False), (60, 6, True), (90, 4, False)]
)
def test_squares_add_up_to_the_matrix(digits, rank, is_rounded):
    draw = random.Random(digits + rank).randint
    root = np.array(
        [[fmpq(draw(-(10**digits), 10**digits), 10**digits) for _ in range(6)] for _ in range(rank)]
    )
    matrix = root.T @ root
    found = squares(matrix)
    assert (len(found) > rank) == is_rounded
    assert all(weight > 0 for weight, _ in found)
    assert (sum(np.outer(vector, vector) * weight for weight, vector in found) == matrix).all()
    matrix[5, 5] -= found[-1][0] * 2 if rank == 6 and not is_rounded else matrix[5, 5]
    assert squares(matrix) is None
