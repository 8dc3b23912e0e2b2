"""The settings in which a claim can be made, and the one reading of a claim against its setting.

Runs, proofs and certificates all begin with the `Statement` that `resolve` returns.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

from theory.claims import Claim
from theory.errors import InputError, unknown
from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts, folded
from theory.expressions.formulas import Names, parse, parse_number, refusing, substituted
from theory.expressions.terms import Term
from theory.methods.rule import Rule
from theory.methods.tracing import Graph, require_vectors
from theory.settings import finite_sum, online, smooth
from theory.settings.axioms import Axiom


@dataclass(frozen=True, eq=False)
class Setting:
    """A class of problems: what may be said of a run on one, and what is true of every such run."""

    name: str
    constants: Names
    """What holds for a whole run."""
    inputs: Names
    """What a round is given."""
    axioms: Mapping[str, Axiom]


ONLINE = Setting("online", online.CONSTANTS, online.INPUTS, online.AXIOMS)
FINITE_SUM = Setting("finite-sum", finite_sum.CONSTANTS, finite_sum.INPUTS, finite_sum.AXIOMS)
SMOOTH = {
    name: Setting(name, smooth.CONSTANTS[name], smooth.INPUTS[name], smooth.AXIOMS[name])
    for name in smooth.NAMES
}


@dataclass(frozen=True, eq=False)
class Scope:
    """What each name stands for, in a claim about one method."""

    outer: Names
    inner: Names
    """Within a sum or an extreme over rounds, where a rule's state hides a constant."""
    defined: Mapping[Expr, Expr]

    def read(self, expr: Expr, what: str) -> Expr:
        """The formula with its definitions written out and its names resolved."""
        expr = substituted(expr, self.defined, what)
        with refusing(what):
            expr = self._resolved(expr, self.outer)
            require_vectors(expr)
        return folded(expr)

    def _resolved(self, expr: Expr, names: Names) -> Expr:
        def replace(node: Expr) -> Expr | None:
            if node.op is op.NAME:
                if node.label not in names:
                    raise unknown("name", node.label, names)
                return names[node.label]
            if node.op.role == Role.STATISTIC or node.op is op.UPTO:
                term, *last = node.args
                rest = (self._resolved(part, names) for part in last)
                return node.op(self._resolved(term, self.inner), *rest)
            if node.op in (op.PREVIOUS, op.NEXT):
                return self._resolved(op.expanded_once(node), names)
            return None

        return expr.rewrite(replace)


@dataclass(frozen=True, eq=False)
class Statement:
    """A claim about one reading of a method. Outside a sum over rounds, t is the last round."""

    claim: Claim
    setting: Setting
    graph: Graph
    scope: Scope
    quantity: Expr
    bound: Expr
    assumptions: Mapping[str, Expr]
    stand_ins: Mapping[str, Expr]
    floor: Expr | None
    other_reading: str
    """Why the claim does not speak of these readings, or nothing if it does."""
    fixed: Mapping[Expr, Expr] = field(default_factory=dict)
    """On a smooth function, the value of each parameter and constant that the claim fixes.

    These are written out in the graph, the scope and every formula, and must be in the axioms and
    facts too. Sigma is 0 unless the claim names it. A parameter that remains is one unknown number,
    and `assumptions` has all that a proof knows of it, with the method's requirements in round 1.
    """
    required: Mapping[str, Expr] = field(default_factory=dict)
    """That such a parameter meets the requirements in every round, as it must in a run."""

    @property
    def noisy(self) -> bool:
        return self.claim.smooth and self.fixed.get(smooth.SIGMA) is not op.ZERO

    def with_constants(self, values: Names) -> "Statement":
        """The claim read again, with other values wherever it names these constants."""

        def changed(names: Names) -> Names:
            constants = self.setting.constants
            return {**names, **{k: v for k, v in values.items() if names[k] is constants[k]}}

        scope = Scope(changed(self.scope.outer), changed(self.scope.inner), self.scope.defined)
        return _read(self.claim, self.setting, self.graph, scope, self.other_reading)


def require_setting(claim: Claim, setting: str) -> None:
    if claim.setting != setting:
        subject, command = {
            "online": ("regret", "regret"),
            "finite-sum": ("the gap", "converge"),
        }.get(claim.setting, (f"{claim.setting} functions", "check"))
        raise InputError(f"{claim.id} is about {subject}, so check it with `{command}`")


def resolve(claim: Claim, method: Rule, readings: Mapping[str, str]) -> Statement:
    claim.covered_readings(method)
    graph = method.graph(readings)
    if not (claim.online or graph.output) and "output" in dict(graph.assigned):
        raise InputError(f"{claim.id}: state.output is the method's answer, so it must be a vector")
    if claim.smooth:
        return _on_smooth_function(claim, method, tuple(readings.items()))
    return _resolve(claim, tuple(method.defaults), tuple(readings.items()), graph)


@lru_cache(maxsize=256)
def _resolve(
    claim: Claim, named: tuple[str, ...], readings: tuple[tuple[str, str], ...], graph: Graph
) -> Statement:
    setting = ONLINE if claim.online else FINITE_SUM
    own = {**setting.inputs, **{name: op.PARAMETER.named(name) for name in named}}
    state = {entry.label: entry for entry in graph.state} if claim.online else {}
    hidden = online.HIDDEN if claim.online else {}
    outer = {**hidden, **state, **setting.constants, **own}
    scope = Scope(outer, {**outer, **state, **own}, claim.defined)
    return _read(claim, setting, graph, scope, _other_reading(claim, dict(readings)))


def _other_reading(claim: Claim, readings: Mapping[str, str]) -> str:
    others = [f"{k}={v}" for k, v in claim.readings.items() if readings[k] != v]
    return f"the claim is about {', '.join(others)}" if others else ""


@lru_cache(maxsize=256)
def _on_smooth_function(
    claim: Claim, rule: Rule, readings: tuple[tuple[str, str], ...]
) -> Statement:
    setting, graph = SMOOTH[claim.setting], rule.graph(dict(readings))
    if claim.limit:
        raise InputError(f"{claim.id}: on a smooth function a claim needs a bound, and no limit")
    if graph.draws or graph.loop:
        raise InputError(f"{claim.id}: {rule.name} draws or loops, which needs a finite sum")
    if claim.setting == smooth.NONCONVEX and smooth.has_penalty(graph):
        raise InputError(f"{claim.id}: {rule.name} calls prox, which needs a convex setting")
    parameters = {name: op.PARAMETER.named(name) for name in rule.defaults}
    state = {entry.label: entry for entry in graph.state}
    own = {**setting.inputs, **parameters}
    outer = {"step": online.STEP, **state, **setting.constants, **own}
    scope = Scope(outer, {**outer, **state, **own}, claim.defined)
    written = _read(claim, setting, graph, scope, _other_reading(claim, dict(readings)))

    constants, used = smooth.fixed_constants(written.assumptions.values())
    equated = _equated_parameters(claim, written.assumptions.values())
    met = dict.fromkeys([*used, *equated], op.TRUE)
    assumed = {words: test.substitute(met) for words, test in written.assumptions.items()}
    values = _parameter_values(
        claim,
        rule,
        op.TOGETHER(*assumed.values()).variables,
        {equation.args[0]: equation.args[1] for equation in equated},
    )
    required = {}
    for need in rule.requirements:
        if any(v.op is op.PARAMETER and v not in values for v in need.condition.variables):
            words, test = f"the method requires that {need}", need.condition.substitute(values)
            first = test.substitute({op.ROUND: op.ONE})
            assumed[words] = op.AND(assumed[words], first) if words in assumed else first
            if test is not first:
                required[need.formula] = op.EQUAL(op.LEAST(op.as_number(test)), 1)
    # As it is written, since 0*sigma would be folded away.
    texts = (claim.quantity, claim.bound, *claim.assumptions.values(), *claim.parameters.values())
    named = op.TOGETHER(*(parse(text, claim.id).substitute(claim.defined) for text in texts))
    names_sigma = named.has(op.NAME.named("sigma")) and outer["sigma"] is smooth.SIGMA
    if not (names_sigma or op.TOGETHER(*values.values()).has(smooth.SIGMA)):
        constants.setdefault(smooth.SIGMA, op.ZERO)
    values = {k: folded(smooth.with_constants(v, constants)) for k, v in values.items()}
    fixed = constants | values

    @cache
    def filled(expr: Expr) -> Expr:
        expr = substituted(smooth.with_constants(expr, constants), values, claim.id)
        return folded(expr.transform(_constancy))

    if smooth.is_empty(constants) or op.FALSE in map(filled, assumed.values()):
        raise InputError(f"{claim.id}: no problem meets its assumptions, with 0 < mu < L")

    def each(formulas: Mapping[str, Expr]) -> dict[str, Expr]:
        return {name: filled(formula) for name, formula in formulas.items()}

    # Folding could narrow a vector, such as 0*m, to a scalar.
    step, *entries = substituted(graph.whole, fixed, claim.id).args
    return replace(
        written,
        graph=Graph(step, tuple(zip(dict(graph.assigned), entries, strict=True))),
        scope=Scope(each(scope.outer), each(scope.inner), scope.defined),
        quantity=filled(written.quantity),
        bound=filled(written.bound),
        assumptions=each(assumed),
        stand_ins=each(written.stand_ins),
        fixed=fixed,
        required=each(required),
    )


def _equated_parameters(claim: Claim, assumptions: Iterable[Expr]) -> list[Expr]:
    """For each parameter, the first assumption such as step == 1/L that gives it a value."""
    found: dict[Expr, Expr] = {}
    constants = {op.HORIZON, smooth.L, smooth.MU, smooth.SIGMA, smooth.RADIUS, smooth.INITIAL_GAP}
    for test in conjuncts(op.AND(op.TRUE, *assumptions)):
        if test.op is op.EQUAL and test.args[0].op is op.PARAMETER:
            name, value = test.args
            if name.label in claim.parameters or value.has(Role.STATEMENT, Role.STATISTIC):
                continue
            if value.has(op.ROUND):
                raise InputError(f"{claim.id}: give a schedule for {name.label} in `parameters`")
            if value.variables <= constants:
                found.setdefault(name, test)
    return list(found.values())


def _parameter_values(
    claim: Claim, rule: Rule, assumed: Collection[Expr], equated: Mapping[Expr, Expr]
) -> dict[Expr, Expr]:
    """Those that the claim gives, and the defaults of those that no assumption speaks of."""
    for name in claim.parameters:
        if name not in rule.defaults:
            raise unknown(f"parameter of {rule.name}", name, rule.defaults)
    constants = {"t": op.ROUND, **SMOOTH[claim.setting].constants}
    known = {name: constants[name] for name in smooth.KNOWN_BEFOREHAND if name in constants}
    values: dict[Expr, Expr] = {}
    earlier: dict[str, Expr] = {}
    for name, default in rule.defaults.items():
        parameter, what = op.PARAMETER.named(name), f"{claim.id}: parameter {name}"
        if name in claim.parameters:
            formula = substituted(parse(claim.parameters[name], what), claim.defined, what)
            values[parameter] = parse_number(Term(formula), what, earlier | known)
        elif parameter in equated:
            values[parameter] = equated[parameter]
        elif parameter not in assumed:
            values[parameter] = parse_number(default, what, known)
        earlier[name] = values.get(parameter, parameter)
    return values


def _constancy(node: Expr) -> Expr:
    """`constant` of a parameter's value, which changes only through t."""
    if node.op is op.CONSTANT and not node.args[0].has(Role.STATEMENT, Role.STATISTIC):
        changing = node.args[0].variables - {*smooth.CONSTANTS[smooth.STRONGLY_CONVEX].values()}
        return number(all(variable.op is op.PARAMETER for variable in changing))
    return node


def _read(
    claim: Claim, setting: Setting, graph: Graph, scope: Scope, other_reading: str
) -> Statement:
    def conditions(texts: Mapping[str, str]) -> dict[str, Expr]:
        return {words: scope.read(claim.condition(text), claim.id) for words, text in texts.items()}

    if claim.finite_sum:
        quantity = finite_sum.INPUTS[claim.quantity]
    else:
        quantity = scope.read(claim.expression(claim.quantity), claim.id)
    return Statement(
        claim,
        setting,
        graph,
        scope,
        quantity,
        scope.read(claim.expression(claim.bound), claim.id),
        conditions(claim.assumptions),
        conditions(claim.stand_ins),
        scope.read(op.NAME.named("floor"), claim.id) if "floor" in claim.definitions else None,
        other_reading,
    )
