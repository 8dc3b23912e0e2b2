"""The search of each class of problems, and the answers that they give together."""

from collections.abc import Callable
from functools import cache, partial

from theory.errors import InputError
from verify.analysis import finite_sums, regret, strongly_convex, sublinear
from verify.analysis.answers import Answer, Question, undecided
from verify.analysis.finite_sums.classes import FINITE_SUM
from verify.analysis.linear_form import NotLinear
from verify.analysis.renaming import with_free_names

SEARCHES: dict[str, Callable[[Question], Answer]] = {
    "strongly-convex": partial(with_free_names, strongly_convex.answer),
    "convex": partial(with_free_names, partial(sublinear.answer, on="convex")),
    "nonconvex": partial(with_free_names, partial(sublinear.answer, on="nonconvex")),
    FINITE_SUM: finite_sums.answer,
    "online": regret.answer,
}
"""A search raises `NotLinear` for a method out of its reach, and `InputError` for a parameter that
means nothing in its setting."""


def search(question: Question, on: str | None = None) -> dict[str, Answer]:
    """The answer on one class of problems, or on each."""
    refusals = []

    @cache
    def answer(setting: str) -> Answer:
        try:
            return SEARCHES[setting](question)
        except NotLinear as obstacle:
            return undecided(setting, str(obstacle))
        except InputError as refusal:
            # A step such as 2/(L + mu) has a meaning in some settings only.
            refusals.append(refusal)
            return undecided(setting, str(refusal))

    found = {setting: answer(setting) for setting in ([on] if on else SEARCHES)}
    if len(refusals) == len(found):
        raise refusals[0]
    if (own := found.get("strongly-convex")) and not own.verdict.exact:
        found["strongly-convex"] = strongly_convex.from_convex(own, answer("convex"))
    return found
