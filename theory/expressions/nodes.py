"""An expression: an operation applied to expressions, with exact constants and a shape."""

import math
import numbers
import threading
import zlib
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum, IntEnum, auto
from fractions import Fraction
from operator import attrgetter
from typing import Any, TypeAlias
from weakref import WeakValueDictionary


class Shape(IntEnum):
    """How many values a node has. A shape broadcasts to every later one, as a matrix's would."""

    SCALAR = 0
    TENSOR = 1  # One value for each tensor.
    VECTOR = 2


class Role(Enum):
    __hash__ = object.__hash__  # Nodes hash their roles often, and Enum's own hash is slow.

    CONSTANT = auto()
    VARIABLE = auto()
    ARITHMETIC = auto()
    CONDITION = auto()
    REDUCTION = auto()  # Over the coordinates.
    STATISTIC = auto()  # Over the rounds.
    STATEMENT = auto()  # Whatever else only a claim or a proof can say.


OPERATIONS: dict[str, "Operation"] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Operation:
    """A row of the table in `operations`. Call it to build a node."""

    name: str
    arguments: str = ""
    """Their names, as in "a, b". Only an operation that has them can be called in a formula."""
    summary: str = ""
    _: KW_ONLY
    role: Role = Role.ARITHMETIC
    shape: Shape | None = None
    """That of its result, unless it is the widest argument's."""
    meaning: Callable[..., "Expr"] | None = None
    """The same value in simpler operations, which is how back ends compute it."""
    domain: Callable[..., "Expr"] | None = None
    """A condition on the arguments under which it has a value. Without one it always has."""
    exact: Callable[..., Fraction | int | None] | None = None
    """Its value on fractions, or None where that is no fraction."""
    derivative: Callable[..., "Expr"] | None = None
    """From the arguments and then their derivatives. At a kink it is that from the right."""
    library: str = ""
    """Its name in NumPy, PyTorch, LLVM, Arb and SymPy, unless a back end has a form of its own."""
    rising: bool = False
    """Whether it never falls, so that its values at an interval's ends enclose it."""
    sign: str = ""
    """Python's operator for it."""
    text: str = ""
    latex: str = ""
    """How it is printed: a sign if Python has one, and otherwise a format for its arguments."""

    def __post_init__(self) -> None:
        OPERATIONS[self.name] = self

    def __call__(self, *arguments: "Operand") -> "Expr":
        return Expr(self, tuple([a if isinstance(a, Expr) else number(a) for a in arguments]))

    def named(self, name: str, shape: Shape = Shape.SCALAR) -> "Expr":
        """The variable of this kind that has the name."""
        return Expr(self, (), name, shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return _operation, (self.name,)

    def __repr__(self) -> str:
        return self.name


def _operation(name: str) -> Operation:
    return OPERATIONS[name]


def _operators(name: str) -> tuple[Callable[..., "Expr"], Callable[..., "Expr"]]:
    return lambda a, b: OPERATIONS[name](a, b), lambda a, b: OPERATIONS[name](b, a)


class Expr:
    """An immutable node. Equal nodes are one object, so a part that is used twice exists once."""

    op: Operation
    args: tuple["Expr", ...]
    label: Any
    """A number's value, or a variable's name."""
    shape: Shape
    variables: frozenset["Expr"]
    depth: int
    size: int
    """How many nodes it has when shared parts are written out."""
    digest: int
    """A number that puts nodes in the same order in every process."""
    _kinds: frozenset[Operation | Role]

    def __new__(
        cls,
        op: Operation,
        args: tuple["Expr", ...] = (),
        label: Any = None,
        shape: Shape | None = None,
    ) -> "Expr":
        if shape is None:
            shape = op.shape
        if shape is None:
            shape = max(map(_SHAPE, args)) if args else Shape.SCALAR
        # A fraction is slow to hash.
        key = op, args, label.as_integer_ratio() if op is NUMBER else label, shape
        if (node := _NODES.get(key)) is not None:
            return node
        node = super().__new__(cls)
        variables = frozenset([node] if op.role == Role.VARIABLE else [])
        kinds, depth, size = frozenset((op, op.role)), 0, 0
        for a in args:
            variables = a.variables if variables <= a.variables else variables | a.variables
            kinds = a._kinds if kinds <= a._kinds else kinds | a._kinds
            depth, size = a.depth if a.depth > depth else depth, size + a.size
        vars(node).update(
            op=op,
            args=args,
            label=label,
            shape=shape,
            variables=variables,
            depth=1 + depth,
            size=1 + size,
            digest=hash((zlib.crc32(f"{op.name} {label}".encode()), *map(_DIGEST, args))),
            _kinds=kinds,
        )
        with _LOCK:
            return _NODES.setdefault(key, node)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("an expression cannot be changed")

    def __reduce__(self) -> tuple[Any, ...]:
        return Expr, (self.op, self.args, self.label, self.shape)

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __pow__, __rpow__ = _operators("power")

    def __neg__(self) -> "Expr":
        return OPERATIONS["negative"](self)

    @property
    def value(self) -> Fraction | None:
        """The fraction that it is, if it is a plain number."""
        return self.label if self.op is NUMBER else None

    @property
    def integer(self) -> int | None:
        """The whole number that it is, if it is one."""
        return int(self.label) if self.op is NUMBER and self.label.denominator == 1 else None

    def has(self, *wanted: "Expr | Operation | Role") -> bool:
        """Whether any of these nodes, operations or roles occurs in it."""
        return any(
            part in (self.parts() if part.op.role != Role.VARIABLE else self.variables)
            if isinstance(part, Expr)
            else part in self._kinds
            for part in wanted
        )

    def parts(self) -> dict["Expr", None]:
        """Its distinct nodes, each after its arguments."""
        found: dict[Expr, None] = {}

        def visit(node: Expr) -> None:
            for argument in node.args:
                if argument not in found:
                    visit(argument)
            found[node] = None

        visit(self)
        return found

    def find(self, *kinds: Operation | Role) -> list["Expr"]:
        """Its distinct nodes with any of these operations or roles, each after its arguments."""
        return [node for node in self.parts() if node.op in kinds or node.op.role in kinds]

    def with_args(self, *args: "Expr") -> "Expr":
        if args == self.args:
            return self
        return Expr(self.op, args, self.label, None if self.label is None else self.shape)

    def substitute(self, values: Mapping["Expr", "Expr"]) -> "Expr":
        """The expression with all the values put in at once."""
        if all(key.op.role == Role.VARIABLE for key in values):  # Then most parts need no visit.
            return self.rewrite(lambda n: n if n.variables.isdisjoint(values) else values.get(n))
        return self.rewrite(values.get)

    def rewrite(self, replace: Callable[["Expr"], "Expr | None"]) -> "Expr":
        """The expression with the outermost nodes for which `replace` has an answer replaced."""
        done: dict[Expr, Expr] = {}

        def visit(node: Expr) -> Expr:
            if node not in done:
                done[node] = replace(node) or node.with_args(*map(visit, node.args))
            return done[node]

        return visit(self)

    def transform(self, change: Callable[["Expr"], "Expr"]) -> "Expr":
        """The expression with `change` applied to every node, from the innermost outwards."""
        done: dict[Expr, Expr] = {}
        for node in self.parts():
            done[node] = change(node.with_args(*(done[argument] for argument in node.args)))
        return done[self]

    def __repr__(self) -> str:
        """The tree, for whoever debugs. `printing` writes formulas for users."""
        head = self.op.name if self.label is None else str(self.label)
        return f"{head}({', '.join(map(repr, self.args))})" if self.args else head


Operand: TypeAlias = Expr | Fraction | float

_NODES: WeakValueDictionary[Any, Expr] = WeakValueDictionary()
_LOCK = threading.Lock()
_SHAPE, _DIGEST = attrgetter("shape"), attrgetter("digest")

NUMBER = Operation("number", role=Role.CONSTANT)


def number(value: Any) -> Expr:
    """An exact constant. A float stands for the decimal that it prints as, so 0.1 is 1/10."""
    if type(value) is Fraction:
        return Expr(NUMBER, (), value, Shape.SCALAR)
    if isinstance(value, numbers.Rational):
        return Expr(NUMBER, (), Fraction(int(value.numerator), int(value.denominator)))
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return Expr(NUMBER, (), Fraction(repr(float(value))))
    shown = repr(value) if value is None or isinstance(value, float) else type(value).__name__
    raise TypeError(f"expected a finite number or a traced value, not {shown}")


def in_order(nodes: Any) -> list[Expr]:
    """The nodes in an order that is the same in every process."""
    return sorted(nodes, key=lambda node: node.digest)
