"""Semidefinite programs with rational data, and their exact solutions.

    program = Program()
    c = program.unknown()
    form = program.require_semidefinite([[c * (1 + VARIABLE), 1], [1, 1 + VARIABLE]])
    solution = program.minimise(c)
    solution.value(c), solution.squares(form)

Entries may be polynomials in `VARIABLE`, and a requirement then holds for every value t ≥ 0 of it.
`faces` finds what must cancel. Where nothing must, `margins` is quicker. `floats` is the solver.
"""

from verify.analysis.semidefinite.affine import VARIABLE, Affine, Polynomial, polynomial
from verify.analysis.semidefinite.budget import Budget
from verify.analysis.semidefinite.program import Program, Solution

__all__ = [
    "VARIABLE",
    "Affine",
    "Budget",
    "Polynomial",
    "Program",
    "Solution",
    "polynomial",
]
