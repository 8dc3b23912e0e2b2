"""The claim that a method converges on every function of a class, as a file states it."""

from dataclasses import dataclass

from theory.errors import InputError
from theory.expressions import operations as op
from theory.settings import smooth
from verify.kernel.fields import Fields
from verify.kernel.long_runs.maps import Method
from verify.kernel.subject import Subject, read_subject


@dataclass(frozen=True)
class Convergence(Subject):
    """Its claim's bound means nothing."""

    factor: str = ""

    @property
    def implied(self) -> str:
        if self.factor:
            return f"from every state, the distance to the optimum is o({self.factor}^t)"
        if self.claim.setting == smooth.NONCONVEX:
            return "the least gradient so far tends to 0"
        return "the gap tends to 0"

    def linear_method(self) -> Method:
        statement, left_open = self.on_one_function()
        if left_open or statement.noisy or set(statement.assumptions.values()) - {op.TRUE}:
            raise InputError("this kind assumes nothing but the values of L and mu")
        return Method(statement)


def read(fields: Fields) -> Convergence:
    stated = fields.part("statement").content
    if "on" not in stated or {"bound", "quantity", "equality", "definitions"} & set(stated):
        raise InputError("the statement of this kind names a setting, and has no bound")
    if "factor" in fields.content and stated["on"] != smooth.STRONGLY_CONVEX:
        raise InputError("a factor needs the setting strongly-convex")
    own = read_subject(Fields({**fields.content, "statement": {**stated, "bound": 0}}, "the file"))
    factor = ""
    if "factor" in fields.content:
        factor = fields.text("factor")
        factor = f"({factor})" if "/" in factor else factor
    return Convergence(own.claim, own.method, own.settings, factor)
