"""The ways in which an expression may be rewritten. Each is exact, and keeps what has no value."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache, reduce

from theory.expressions import operations as op
from theory.expressions.nodes import Expr, Role, number
from theory.expressions.operations import FALSE, ONE, TRUE, ZERO

STEP_SIZE = op.LOCAL.named("step size")
"""A variable that is known to be positive, so that it cancels."""
_POSITIVE = (op.PI, op.ROUND, op.HORIZON, op.DIMENSION, STEP_SIZE)
_MOST_BITS_AT_ONCE = 32 * op.MAX_BITS
"""In all arguments of one operation. Beyond that, the work would be long and its result too."""
_TRUTHS = {TRUE: True, FALSE: False}
_remembered = lru_cache(maxsize=2**14)

Powers = tuple[tuple[Expr, Fraction], ...]


@_remembered
def is_positive(node: Expr) -> bool:
    """Whether its form shows that it always has a value above 0."""
    if node.op in (op.ADD, op.MULTIPLY, op.DIVIDE, op.SQRT):
        return all(map(is_positive, node.args))
    if node.op in (op.POWER, op.EXP):
        return all(map(is_positive, node.args[:-1])) and is_defined(node.args[-1])
    return node in _POSITIVE or (node.value or 0) > 0


@_remembered
def is_defined(node: Expr) -> bool:
    """Whether its form shows that it always has a value."""
    if node.op.role == Role.STATEMENT or not all(map(is_defined, node.args)):
        return False
    need = node.op.domain(*node.args) if node.op.domain else TRUE
    if need is TRUE:
        return True
    # A domain has one of the forms a ≠ 0, 0 < a and 0 ≤ a.
    left, right = need.args
    return is_positive(left if need.op is op.UNEQUAL else right)


@_remembered
def folded(node: Expr, defined: bool = False) -> Expr:
    """With constants worked out, and without the likes of + 0 and 1 *. Nothing is reordered.

    `defined` takes it for granted that every part has a value, so that 0 * (1/a) is 0.
    """
    return _rebuilt(node, lambda argument: folded(argument, defined), defined)


def _rebuilt(node: Expr, rewrite: Callable[[Expr], Expr], defined: bool = False) -> Expr:
    # In another round t need not be positive, so what is said of one stays as it is written.
    kept = 1 if node.op in (op.AT, op.PREVIOUS) else 0
    new = node.with_args(*node.args[:kept], *map(rewrite, node.args[kept:]))
    # In total(0*g + 1), only g says how many terms there are.
    narrowed = any(a.shape < b.shape for a, b in zip(new.args, node.args, strict=True))
    if node.op.role == Role.REDUCTION and narrowed:
        return ZERO if set(new.args) == {ZERO} else node
    return _constant(new) or _without_neutral(new, lambda part: defined or is_defined(part))


def _constant(node: Expr) -> Expr | None:
    values = [_TRUTHS.get(argument, argument.value) for argument in node.args]
    if node.op.role not in (Role.ARITHMETIC, Role.CONDITION) or None in values:
        return None
    bits = sum(op.bits(argument.value) for argument in node.args if argument.value)
    if bits > _MOST_BITS_AT_ONCE:
        return None
    if node.op.meaning:
        found = folded(node.op.meaning(*node.args))
        return None if found.args else found
    if not node.op.exact or (result := node.op.exact(*values)) is None:
        return None
    if node.op.role == Role.CONDITION:
        return TRUE if result else FALSE
    return number(result) if op.bits(Fraction(result)) <= op.MAX_BITS else None


def _without_neutral(node: Expr, can_drop: Callable[[Expr], bool]) -> Expr:
    kind, args = node.op, node.args
    neutral = {op.ADD: ZERO, op.MULTIPLY: ONE, op.AND: TRUE, op.OR: FALSE}.get(kind)
    absorbing = {op.MULTIPLY: ZERO, op.AND: FALSE, op.OR: TRUE}.get(kind)
    if absorbing and absorbing in args and all(map(can_drop, args)):
        return absorbing
    if neutral:
        kept = [argument for argument in args if argument is not neutral] or [neutral]
        return kept[0] if len(kept) == 1 else kind(*kept)
    if kind is op.WHERE and (args[0] in _TRUTHS or (args[1] is args[2] and can_drop(args[0]))):
        return args[2] if args[0] is FALSE else args[1]
    if kind is op.SUBTRACT and ZERO in args:
        return args[0] if args[1] is ZERO else -args[1]
    if kind in (op.DIVIDE, op.POWER) and args[1] is ONE:
        return args[0]
    if kind is op.DIVIDE and args[0] is ZERO and can_drop(node):
        return ZERO
    if kind is op.POWER and args[1] is ZERO and can_drop(node):
        return ONE
    if kind is op.NEGATIVE and args[0].op is op.NEGATIVE:
        return args[0].args[0]
    return node


@_remembered
def conjuncts(test: Expr) -> tuple[Expr, ...]:
    """The distinct conditions that `and` joins in it."""
    if test.op is op.AND:
        return tuple(dict.fromkeys(part for each in test.args for part in conjuncts(each)))
    return (test,)


@_remembered
def derivative(node: Expr, variable: Expr) -> Expr:
    """At a kink it is that from the right, which is a subgradient of any convex formula."""
    if node is variable or node.op.role == Role.CONDITION or not node.has(variable):
        return ONE if node is variable else ZERO
    if node.op.derivative:
        slopes = (derivative(argument, variable) for argument in node.args)
        return folded(node.op.derivative(*node.args, *slopes), defined=True)
    if node.op.meaning:
        return derivative(node.op.meaning(*node.args), variable)
    raise TypeError(f"{node.op} has no derivative")


def separated(node: Expr, passes: Callable[[Expr], bool]) -> tuple[Expr, Expr]:
    """Two factors of a node. The first gathers those of its own that pass the test."""
    done: dict[Expr, tuple[Expr, Expr]] = {}

    def split(part: Expr) -> tuple[Expr, Expr]:
        if part not in done:
            done[part] = (part, ONE) if passes(part) else within(part)
        return done[part]

    def within(part: Expr) -> tuple[Expr, Expr]:
        if part.op is op.NEGATIVE:
            first, second = split(part.args[0])
            return folded(-first), second
        if part.op in (op.MULTIPLY, op.DIVIDE):
            firsts, seconds = zip(*map(split, part.args), strict=True)
            if set(firsts) != {ONE}:
                return folded(part.op(*firsts)), folded(part.op(*seconds))
        return ONE, part

    return split(node)


@_remembered
def regrouped(node: Expr) -> Expr:
    """The expression as loops compute it: a vector meets its scalar factors as one number."""
    if node.op is op.FLOOR and node.args[0].op in (op.DIVIDE, op.NEGATIVE):
        return node  # 49*(1/49) is just under 1.
    node = node.with_args(*map(regrouped, node.args))
    if not node.shape:
        return node
    if node.op is op.SUBTRACT and node.args[1].op is op.MULTIPLY and not node.args[1].args[0].shape:
        scalar, vector = node.args[1].args
        return node.args[0] + folded(-scalar) * vector
    narrow, wide = separated(node, lambda part: part.shape < node.shape)
    if narrow in (ONE, number(-1)) or wide.shape < node.shape:
        return node
    if wide.op is op.DIVIDE:  # The division comes last, so that nothing waits for it.
        return folded(regrouped(narrow) * wide.args[0]) / wide.args[1]
    return regrouped(narrow) * wide


@_remembered
def simplified(node: Expr) -> Expr:
    """With like terms and like factors collected, in a fixed order.

    Intervals need this, since they do not see that the two m in m + (g - m)/10 are one number.
    """
    if node.op is op.FLOOR and (inner := node.args[0]).op is op.DIVIDE:
        return folded(op.FLOOR(op.DIVIDE(*map(simplified, inner.args))))
    node = _rebuilt(node, simplified)
    if node.op in op.COMPARISONS and (gap := simplified(op.SUBTRACT(*node.args))).value is not None:
        return folded(node.op(gap, 0))
    if node.op not in (op.ADD, op.SUBTRACT, op.NEGATIVE, op.MULTIPLY, op.DIVIDE, op.POWER, op.SQRT):
        return node
    collected: dict[Powers, Fraction] = {}
    for weight, powers in _terms(node, Fraction(1)):
        collected[powers] = collected.get(powers, 0) + weight
        if op.bits(collected[powers]) > op.MAX_BITS:
            return node
    whole = ZERO
    for powers in sorted(collected, key=lambda powers: (not powers, product(1, powers).digest)):
        weight = collected[powers]
        if weight < 0 and whole is not ZERO:
            whole -= product(-weight, powers)
        elif weight or not is_defined(product(1, powers)):
            whole = product(weight, powers) if whole is ZERO else whole + product(weight, powers)
    return whole


def factors(node: Expr) -> tuple[Fraction, Powers]:
    """A product as a coefficient, and each other factor with its exponent."""
    exponents: dict[tuple[Expr, bool], Fraction] = {}
    for base, exponent in _powers(node, Fraction(1)):
        # a/a has no value at a = 0, so only a positive factor is merged with its reciprocal.
        key = base, exponent > 0 or is_positive(base)
        exponents[key] = exponents.get(key, 0) + exponent
    coefficient, powers = Fraction(1), []
    for (base, _), exponent in exponents.items():
        value = None if base.value is None else op.exact_power(base.value, exponent)
        if value is not None and op.bits(coefficient * value) <= op.MAX_BITS:
            coefficient *= value
        elif exponent:
            powers.append((base, exponent))
    return coefficient, tuple(sorted(powers, key=lambda pair: (pair[0].digest, pair[1])))


def _powers(node: Expr, exponent: Fraction) -> Iterator[tuple[Expr, Fraction]]:
    kind, args = node.op, node.args
    whole, positive = exponent.denominator == 1, is_positive(node)
    inner = Fraction(1, 2) if kind is op.SQRT else args[1].value if kind is op.POWER else None
    if kind is op.MULTIPLY and (whole or positive):
        for argument in args:
            yield from _powers(argument, exponent)
    elif kind is op.DIVIDE and (positive or (whole and (exponent > 0 or is_positive(args[1])))):
        yield from _powers(args[0], exponent)
        yield from _powers(args[1], -exponent)
    elif kind is op.NEGATIVE and whole:
        yield number(-1), exponent
        yield from _powers(args[0], exponent)
    elif inner and (positive or (whole and inner.denominator == 1 and max(inner, exponent) > 0)):
        if op.bits(exponent * inner) > op.MAX_BITS:
            yield node, exponent
        else:
            yield from _powers(args[0], exponent * inner)
    else:
        yield node, exponent


def _terms(node: Expr, weight: Fraction) -> Iterator[tuple[Fraction, Powers]]:
    if node.op in (op.ADD, op.SUBTRACT):
        for place, term in enumerate(node.args):
            yield from _terms(term, -weight if place and node.op is op.SUBTRACT else weight)
        return
    coefficient, powers = factors(node)
    if len(powers) == 1 and powers[0][1] == 1 and powers[0][0].op in (op.ADD, op.SUBTRACT):
        yield from _terms(powers[0][0], weight * coefficient)
    else:
        yield weight * coefficient, powers


def product(coefficient: Fraction | int, powers: Powers) -> Expr:
    """The inverse of `factors`."""

    def raised(base: Expr, exponent: Fraction) -> Expr:
        return base if exponent == 1 else op.SQRT(base) if 2 * exponent == 1 else base**exponent

    above = [raised(base, exponent) for base, exponent in powers if exponent > 0]
    below = [raised(base, -exponent) for base, exponent in powers if exponent < 0]
    if coefficient != 1 or not above:
        above.insert(0, number(coefficient))
    top = reduce(op.MULTIPLY, above)
    return top / reduce(op.MULTIPLY, below) if below else top


def offset(node: Expr, variable: Expr) -> Fraction | None:
    """The constant c, if the node is the variable plus c."""
    return simplified(node - variable).value
