"""A theorem that `analyze` found, with its proof in outline, as text, Markdown or LaTeX.

The outline has each step of the derivation that has a note, and the inequalities that it cites.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from optaudit.render.rows import Rows
from theory.catalogue import method_of
from theory.claims import Claim
from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, simplified
from theory.expressions.formulas import Formula, parse, with_letters
from theory.expressions.letters import RULE_LETTERS
from theory.expressions.printing import Binding, Latex, Printed, Printer, Text, negated
from theory.methods.equations import equations
from theory.methods.graph import Draw, Law
from theory.methods.parameters import choose_readings
from theory.methods.rule import Rule
from theory.methods.tables import tables_of
from theory.proofs.derivations import Derivation, Fact, Kind, Step
from theory.proofs.lemmas import citable
from theory.settings import Statement, resolve, smooth
from theory.settings.axioms import Axiom
from theory.typeset import markdown
from theory.typeset.plain_text import escaped
from theory.typeset.programs import starts_of

_SQUARES = ("square", "squared norm")
_MEANS = (
    "first step",
    "later step",
    "unbiased gradient",
    "unbiased table",
    "noise at the optimum",
)
"""These only work out means over the draws of a finite-sum method, which goes without saying."""
_LAWS = {
    Law.SUBSET: (" is a set of ", " rows, drawn uniformly and without replacement"),
    Law.SAMPLE: (" is a list of ", " rows, drawn uniformly and with replacement"),
    Law.COIN: (" is 1 with probability ", ", and otherwise 0"),
}
_SHOWN_AS = {"sector of the mean": "coercivity", "sector of a loss": "coercivity of a loss"}
"""A proof cites each with one least curvature c, which is shown in its statement."""
_IN_WORDS = {
    op.WHERE: ("{1} if {0}, and otherwise {2}", Binding.OR),
    op.TOGETHER: ("{0} ∈ {1}", Binding.COMPARISON),
    op.SERIES: ("Σ_{1} {0}", Binding.SUM),
}
_DIGITS = 5
_T, _X, _LEAST = map(op.NAME.named, ("T", "x", "least_squared_gradient"))
_SIGMA, _EACH = map(op.NAME.named, ("sigma", "mu_each"))
_RADIUS = {op.NAME.named("distance_0"): op.NAME.named("R")}


class Line(NamedTuple):
    """Words and formulas in turn. One that is `set_off` stands indented, on a line of its own."""

    parts: list[str | Expr]
    set_off: bool = False
    letters: tuple[Expr, ...] = ()
    """An axiom's own, which are no sequences whatever they are called."""


@dataclass(frozen=True)
class Outline:
    theorem: list[Line]
    proof: list[Line]
    sequences: frozenset[str]
    """The names that change from round to round."""
    claim: Claim
    random: bool

    def text(self, line: Line) -> str:
        printer = (
            _Text() if self.claim.online else _SmoothText() if self.claim.smooth else _SumText()
        )
        return "".join(p if isinstance(p, str) else printer(p) for p in self._indexed(line))

    def markdown(self) -> str:
        def written(line: Line) -> str:
            return ("&emsp;&emsp;" if line.set_off else "") + self._typeset(
                line, _spaced, _in_pieces
            )

        theorem, proof = (markdown.paragraphs(map(written, p)) for p in (self.theorem, self.proof))
        return markdown.paragraphs([f"**Theorem.** {theorem}", proof and f"*Proof.* {proof}"])

    def latex(self) -> str:
        texts = []
        for name, lines in (("theorem", self.theorem), ("proof", self.proof)):
            body = []
            for set_off, group in groupby(lines, key=lambda line: line.set_off):
                own = [self._typeset(line, escaped, _in_one) for line in group]
                quoted = [r"\begin{quote}\raggedright", " \\par\n".join(own), r"\end{quote}"]
                body += quoted if set_off else own
            texts += [rf"\begin{{{name}}}", *body, rf"\end{{{name}}}"] if body else []
        return "\n".join(texts)

    def _typeset(
        self, line: Line, words: Callable[[str], str], formula: Callable[[Latex, Expr], str]
    ) -> str:
        letters = {**RULE_LETTERS, "step": r"\eta", "regret": "R(T)"}
        style: type[Latex] = Latex
        if not self.claim.online:
            letters |= {"u": r"x^\star", "best": r"f^\star", "least_squared_gradient": "M"}
            letters |= {"sigma": r"\sigma_\star"} if self.claim.finite_sum else {}
            style = _SmoothLatex if self.claim.smooth else _SumLatex
        sequences = self.sequences - {letter.label for letter in line.letters}
        printer = style(sequences, letters=letters, cases=True)
        return "".join(
            words(part) if isinstance(part, str) else formula(printer, part)
            for part in self._indexed(line)
        )

    def _indexed(self, line: Line) -> Iterator[str | Expr]:
        """With its round on each term of a sequence."""

        def in_round(node: Expr, when: Expr) -> Expr:
            kind, args = node.op, node.args
            if kind in (op.PREVIOUS, op.NEXT):
                return in_round(op.expanded_once(node), when)
            if kind is op.AT:
                return in_round(args[0], in_round(args[1], when))
            if kind is op.EXPECTATION and not self.random:
                return in_round(args[0], when)
            if kind is op.MEMORY:
                return in_round(op.NAME.named(node.label), when - 1)
            if kind.role == Role.VARIABLE:
                if node.label == "t":
                    return when
                own = node.label in self.sequences and node not in line.letters
                return op.AT(op.NAME.named(node.label), simplified(when)) if own else node
            if kind.role == Role.STATISTIC or kind is op.UPTO:
                return node.with_args(args[0], *(in_round(last, when) for last in args[1:]))
            return _tidied(node.with_args(*(in_round(argument, when) for argument in args)))

        return (p if isinstance(p, str) else in_round(p, op.ROUND) for p in line.parts)


def _tidied(node: Expr) -> Expr:
    """Without the factors and exponents 1 and the pairs of minus signs that a search writes."""
    positive = [negated(argument) for argument in node.args]
    if node.op is op.NEGATIVE and positive[0]:
        return positive[0]
    if node.op is op.SUBTRACT and positive[1]:
        return node.args[0] + positive[1]
    if node.op is op.MULTIPLY and len(positive) == 2 and positive[1]:
        return _tidied(node.with_args(positive[0] or -node.args[0], positive[1]))
    if node.op is op.POWER:
        exponent = node.args[1] if node.args[1].variables else folded(node.args[1])
        return node.args[0] if exponent is op.ONE else node.with_args(node.args[0], exponent)
    if node.op is op.MULTIPLY and len(node.args) == 2 and op.ONE in node.args:
        return node.args[node.args[0] is op.ONE]
    return node


def _in_pieces(printer: Latex, formula: Expr) -> str:
    """A notebook breaks lines only between formulas."""
    return markdown.inline(*printer.lines(formula))


def _in_one(printer: Latex, formula: Expr) -> str:
    return f"${printer(formula)}$"


def _spaced(words: str) -> str:
    """`markdown.literal`, with the spaces kept that part the words from a formula."""
    return words.replace(words.strip(), markdown.literal(words), 1)


class _Text(Text):
    def _quotient(self, a: Expr, b: Expr) -> Printed:
        """As a/(b c), where a chain would read a/b/c."""
        while a.op is op.DIVIDE:
            a, b = a.args[0], a.args[1] * b
        return super()._quotient(a, b)


class _Oracles(Printer):
    """Calls of a smooth function, its gradient and a noisy one, by the letters that papers use."""

    gradient: str

    def _call(self, node: Expr) -> Printed:
        forms = {op.OBJECTIVE: "f", op.FULL_GRADIENT: self.gradient, op.ROW_GRADIENT: "G"}
        if node.op in forms:
            return Printed([f"{forms[node.op]}({self(node.args[0])})"], Binding.ATOM)
        return super()._call(node)


class _SmoothText(_Oracles, _Text):
    gradient = "∇f"

    def _variable(self, node: Expr) -> Printed:
        letters = {"u": "x*", "best": "f*", "sigma": "σ", "least_squared_gradient": "M"}
        own = letters.get(node.label) if node.op is op.NAME else None
        return Printed([own], Binding.ATOM) if own else super()._variable(node)


class _SmoothLatex(_Oracles, Latex):
    gradient = r"\nabla f"


class _SumText(_SmoothText):
    def _variable(self, node: Expr) -> Printed:
        return Printed(["σ*"], Binding.ATOM) if node is _SIGMA else super()._variable(node)

    def _print(self, node: Expr) -> Printed:
        if node.op is op.EQUAL and node.args[1].op is op.WHERE:  # It needs no brackets there.
            return Printed([" = ".join(map(self, node.args))], Binding.OR)
        return super()._print(node)

    def _call(self, node: Expr) -> Printed:
        if node.op not in _IN_WORDS:
            return super()._call(node)
        parts = (self(argument, Binding.COMPARISON) for argument in node.args)
        form, binding = _IN_WORDS[node.op]
        return Printed([form.format(*parts)], binding)


class _SumLatex(_SmoothLatex):
    def _call(self, node: Expr) -> Printed:
        if node.op is op.TOGETHER:
            return Printed([r" \in ".join(map(self, node.args))], Binding.COMPARISON)
        return super()._call(node)


def outline(claim: Claim) -> Outline:
    method = method_of(claim)
    readings = choose_readings(method, claim.readings)
    stated = resolve(claim, method, readings)
    derivation = Derivation(readings, method.defaults)
    if claim.proof:
        claim.proof(derivation)
    rule = list((_program if claim.finite_sum else _rule)(method, stated, readings))
    theorem = [_problem(stated), *rule, *_conclusion(stated)]

    proof = list(_proof(derivation, stated))
    if claim.finite_sum:
        proof = _by_rows(proof, _rows(method, stated))
    sequences = _sequences(method, stated, rule, derivation)
    return Outline(theorem, proof, sequences, claim, stated.noisy or not claim.smooth)


def _formulas(lines: list[Line]) -> Expr:
    return op.TOGETHER(*(part for line in lines for part in line.parts if isinstance(part, Expr)))


def _sequences(
    method: Rule, stated: Statement, rule: list[Line], derivation: Derivation
) -> frozenset[str]:
    """The names that change from round to round, and so are written with an index."""
    claim = stated.claim
    names = {"t", "x", "g", "step", "loss", "output", "gap"} - set(method.defaults)
    names |= {name.label for name in _formulas(rule).find(op.STATE)}
    names |= {name.label for name, value in stated.fixed.items() if value.has(op.ROUND)}
    if claim.finite_sum:
        names |= {entry.label for entry in stated.graph.remembered}
    if claim.online:
        tests = map(_read, claim.assumptions)
        names |= {test.args[0].label for test in tests if op.NAME.named("t") in test.parts()}
    for name, formula in derivation.definitions.items():
        if names & {used.label for used in _read(formula).find(op.NAME)}:
            names.add(name)
    return frozenset(names)


def _by_rows(proof: list[Line], rows: Rows) -> list[Line]:
    """A proof on a finite sum, in the theorem's names and with its tables written out."""
    lines = []
    for line in proof:
        names = {} if line.letters else rows.proof_names
        parts = [p if isinstance(p, str) else rows.by_rows(p.substitute(names)) for p in line.parts]
        lines.append(line._replace(parts=parts))
    if _formulas(lines).has(rows.index):
        drawn = " be a row that is drawn uniformly, and independently of the run."
        lines.insert(0, Line(["Let ", rows.index, drawn]))
    return lines


def _values(claim: Claim) -> dict[Expr, Expr]:
    """The numbers that a theorem about finite sums assumes."""
    tests = (test for test in map(claim.condition, claim.assumptions.values()))
    return {test.args[0]: test.args[1] for test in tests if test.op is op.EQUAL}


def _size(draw: Draw, claim: Claim) -> Expr:
    values = {op.PARAMETER.named(k.label): v for k, v in _values(claim).items() if not k.args}
    return folded(draw.size.substitute(values)) if draw.of_rows else draw.size


def _rows(rule: Rule, stated: Statement) -> Rows:
    graph, draws = stated.graph, [draw for draw in stated.graph.draws if draw.of_rows]
    taken = {*rule.defaults, *rule.variables(choose_readings(rule, stated.claim.readings))}
    single = {draw.variable for draw in draws if _size(draw, stated.claim) is op.ONE}
    return Rows(graph, taken | {variable.label for variable in graph.whole.variables}, single)


def _read(formula: Formula, letters: Mapping[str, str] = {}) -> Expr:
    return with_letters(formula, letters)


def _listed(formulas: list[Expr]) -> list[str | Expr]:
    return [part for formula in formulas for part in (", ", formula)][1:]


def _sentence(text: str) -> list[str | Expr]:
    """Words, with a formula between each two dollar signs."""
    return [_read(part) if place % 2 else part for place, part in enumerate(text.split("$"))]


def _problem(stated: Statement) -> Line:
    claim = stated.claim
    objective = "$f + h$, for a convex $h$" if smooth.has_penalty(stated.graph) else "it"
    optimum = f"Let $u$ minimise {objective}, and let $R == norm(at(x, 1) - u)$."
    start = "$gap_0 == P(at(x, 1)) - best$"
    text = {
        "strongly-convex": f"Let $f$ be $L$-smooth and $mu$-strongly convex. {optimum}",
        "convex": f"Let $f$ be $L$-smooth and convex. {optimum}",
        "nonconvex": f"Let $f$ be $L$-smooth and at least $best$, and let {start}.",
        "finite-sum": "Let $f$ be the mean of $n$ convex $L$-smooth losses, and be $mu$-strongly "
        f"convex. {optimum}",
        "online": "Let the losses be convex, with gradients up to $G$, on a set of diameter $D$.",
    }[claim.setting]
    if stated.noisy:
        text += " Let the method's gradients $G$ be unbiased, with variance at most $sigma**2$."
    # Online a parameter is a sequence, and the search names each test by what it says of a round.
    texts = claim.assumptions.keys() if claim.online else claim.assumptions.values()
    tests = list(map(claim.condition, texts))
    if claim.finite_sum:
        if _EACH in _values(claim):
            text += " Let each loss be $mu$-strongly convex too."
        if stated.bound.has(stated.setting.constants["sigma"]):
            text += " Let $sigma**2$ be the mean square of the losses' gradients at $u$."
        hidden = _EACH, *map(op.NAME.named, method_of(claim).defaults)
        tests = [test for test in tests if not test.has(op.CONSTANT, *hidden)]
    parts = _sentence(text)
    if tests:
        parts += [" Assume ", *_listed(tests), " in every round." if claim.online else "."]
    return Line(parts)


def _rule(rule: Rule, stated: Statement, readings: Mapping[str, str]) -> Iterator[Line]:
    lines, step = equations(rule, readings)
    claim = stated.claim
    asked = op.ROW_GRADIENT if stated.noisy else op.FULL_GRADIENT

    def shown(equation: Expr) -> Expr:
        if not claim.smooth:
            return equation
        equation = equation.substitute({op.GRADIENT: asked(_X)})
        return equation.transform(lambda n: asked(*n.args) if n.op is op.FULL_GRADIENT else n)

    start = ", from a state of 0" if stated.graph.remembered else ""
    fixed = [name for name in rule.defaults if op.PARAMETER.named(name) in stated.fixed]
    values = {name: claim.parameters.get(name, rule.defaults[name]) for name in fixed}
    given = [op.EQUAL(op.NAME.named(name), parse(value, name)) for name, value in values.items()]
    where: list[str | Expr] = [", where ", op.GRADIENT, " is the gradient at ", _X]
    chosen: list[str | Expr] = [", with ", *_listed(given)] if given else []
    yield Line(
        [
            f"Run {rule.name}{start}",
            *chosen,
            *(where if stated.graph.whole.has(op.GRADIENT) and not claim.smooth else []),
            ":",
        ]
    )
    for name, value in lines.items():
        yield Line([shown(op.EQUAL(name, value))], set_off=True)
    projected = ", projected onto the set" if claim.online else ""
    yield Line([shown(_moved(step)), projected], set_off=True)


def _program(rule: Rule, stated: Statement, readings: Mapping[str, str]) -> Iterator[Line]:
    """A method on a finite sum: its parameters, its state before the first step, and a step."""
    claim, graph, rows = stated.claim, stated.graph, _rows(rule, stated)
    (lines, step), tables, starts = equations(rule, readings), tables_of(graph), starts_of(graph)
    given = [op.EQUAL(k, v) for k, v in _values(claim).items() if k.label in rule.defaults]
    lead: list[str | Expr] = [f"Run {rule.name}", *([" with ", *_listed(given)] if given else [])]
    first = {entry: node.args[1] for node, entry in starts.items()}
    for place, entry in enumerate(graph.remembered):
        name, value = op.AT(op.NAME.named(entry.label), 0), first.get(entry, op.ZERO)
        equation = rows.equation(name, value, entry in tables)
        lead += [
            ", " if place else ", from ",
            op.EQUAL(equation.args[0], op.AT(equation.args[1], 1)),
        ]
    every: list[str | Expr] = [" for every row ", rows.index] if tables else []
    yield Line([*lead, *every, ". In step ", op.ROUND, ":"])

    for draw in graph.draws:
        (before, after), size = _LAWS[draw.law], _size(draw, claim)
        law: list[str | Expr] = [before, size, after]
        if draw.of_rows:
            mean = ", and as an index it means the mean over them"
            law = [" is one row, drawn uniformly"] if size is op.ONE else [*law, mean]
        yield Line([op.NAME.named(draw.variable.label), *law], set_off=True)

    def begun(node: Expr) -> Expr:
        is_start = node.op is op.WHERE and node.args[0] is op.EQUAL(op.ROUND, 1)
        return node.args[2] if is_start and node.args[2] in starts.values() else node

    values = {op.STATE.named(k, v.shape): v for k, v in rule.variables(readings).items()}
    values |= graph.state
    for name, value in lines.items():
        equation = rows.equation(name, value.transform(begun), values[name] in tables)
        yield Line([equation], set_off=True)
    yield Line([rows.by_rows(_moved(step.transform(begun)))], set_off=True)


def _moved(step: Expr) -> Expr:
    is_point = step.op is op.SUBTRACT and step.args[1] is op.ITERATE
    return op.EQUAL(op.NEXT(_X), step.args[0] if is_point else _plus(_X, step))


def _plus(first: Expr, more: Expr) -> Expr:
    """Their sum, without brackets or two signs in a row."""
    if more.op in (op.ADD, op.SUBTRACT):
        return more.with_args(_plus(first, more.args[0]), *more.args[1:])
    return first - backward if (backward := negated(more)) else first + more


def _conclusion(stated: Statement) -> Iterator[Line]:
    claim = stated.claim
    quantity = claim.expression(claim.quantity)
    if claim.smooth:
        point = "at(output, T)" if stated.graph.output else "at(x, T + 1)"
        mean = "E" if stated.noisy else ""
        extra = f"+ penalty({point}) - penalty(u)" if smooth.has_penalty(stated.graph) else ""
        meanings = {
            "squared_distance": f"{mean}(norm({point} - u)**2)",
            "gap": f"{mean}(P({point}) - P(u) {extra})",
            "least_squared_gradient": f"{mean}(norm(grad_P(x))**2)",
        }
        quantity = _read(claim.quantity, meanings)
    if claim.finite_sum:
        quantity = _read(claim.quantity, {"squared_distance": "E(norm(at(x, T + 1) - u)**2)"})
    bound = claim.expression(claim.bound).substitute({} if claim.online else claim.defined)
    bound = bound.substitute(_RADIUS if claim.finite_sum else {})
    last = {op.NAME.named("t"): _T, op.ROUND: _T}
    # Within a sum over the rounds, t is the sum's own.
    bound = bound.rewrite(lambda node: node if node.op is op.SUM else last.get(node))
    lead: list[str | Expr] = ["Then for every ", op.AT_LEAST(_T, 1)]
    if claim.quantity == "least_squared_gradient":
        lead += [" there is a round ", _read("t <= T + 1"), " with"]
    yield Line([*lead, ":"])
    yield Line([op.AT_MOST(quantity, bound)], set_off=True)


def _proof(derivation: Derivation, stated: Statement) -> Iterator[Line]:
    steps, axioms = derivation.steps, citable(stated.setting)
    lines: list[Line] = []
    cited: dict[str, Step] = {}
    is_rounded = False
    for step in (step for step in steps if step.note):
        if step.kind != Kind.SHOWN:
            lines.append(Line([step.note]))
            continue
        statement, given = _read(step.statement), _listed(list(map(_read, step.given)))
        if statement.args[0].op is op.AT and not statement.has(op.NAME.named("t")):
            given = [] if stated.claim.finite_sum else given  # Only its draws need a round.
        lines.append(Line([step.note, *([" For ", *given, ":"] if given else [])]))
        lines.append(Line([statement], set_off=True))
        uses = [(use, steps[use.step]) for use in step.uses if use.step >= 0]
        uses = [(use, source) for use, source in uses if _is_inequality(use, source)]
        uses = [(use, source) for use, source in uses if source.statement not in _MEANS]
        shown = [(use, source) for use, source in uses if source.statement not in _SQUARES]
        if shown:
            squares = ", and squares that the proof's file lists" * (len(shown) < len(uses))
            lines.append(Line([f"To see it, add these inequalities{squares}:"]))
        for use, source in shown:
            exact = _read(use.weight)
            weight = exact.rewrite(_rounded)
            is_rounded = is_rounded or weight is not exact
            lines.append(Line([weight, " × ", *_cited(use, source, axioms)], set_off=True))
            if source.kind == Kind.AXIOM:
                cited[source.statement] = source
    if is_rounded:
        lines.append(
            Line([f"Weights have {_DIGITS} digits here, and are exact in the proof's file."])
        )

    wanted = {name.label for name in _formulas(lines).find(op.NAME)}
    defined: list[Expr] = []
    for name, formula in reversed(derivation.definitions.items()):
        if name in wanted:
            defined.insert(0, op.EQUAL(op.NAME.named(name), _read(formula)))
            wanted |= {used.label for used in defined[0].find(op.NAME)}
    if _LEAST.label in wanted:
        yield Line(_sentence(f"Let ${_LEAST.label}$ be the least left side in those rounds."))
    if defined:
        yield Line(["Write"])
        yield from (Line([equation], set_off=True) for equation in defined)
    if cited:
        yield Line(["The class of problems gives these inequalities:"])
    for name, source in cited.items():
        letters = list(map(op.NAME.named, _letters(name, axioms)))
        statement = _read(axioms[name].statement)
        if name in _SHOWN_AS:
            statement = folded(_read(axioms[name].statement, {"c": source.arguments["c"]}), True)
        if stated.claim.online and stated.graph.metric is None:
            statement = statement.substitute({op.NAME.named("metric"): op.ONE})
        yield Line([*_called(name, letters), ": ", statement], True, tuple(letters))
    yield from lines


def _is_inequality(use: Fact, source: Step) -> bool:
    """The rule's own equations go without saying."""
    return source.kind != Kind.RULE and all(how != "inside" for how, _ in use.changes)


def _rounded(node: Expr) -> Expr | None:
    """A number with many digits, to a few."""
    if node.variables or (value := folded(node).value) is None:
        return None
    is_short = max(abs(value.numerator), value.denominator) < 10 ** (_DIGITS - 1)
    near = number(float(f"{float(value):.{_DIGITS}g}"))
    return node if is_short or near.value == value else near


def _called(name: str, arguments: list[Expr]) -> list[str | Expr]:
    return [f"{_SHOWN_AS.get(name, name)}(", *_listed(arguments), ")"] if arguments else [name]


def _letters(name: str, axioms: Mapping[str, Axiom]) -> list[str]:
    return [letter for letter in axioms[name].letters if name not in _SHOWN_AS or letter != "c"]


def _cited(use: Fact, step: Step, axioms: Mapping[str, Axiom]) -> list[str | Expr]:
    if step.kind != Kind.AXIOM:
        return ["(", _read(step.statement), ")"]
    arguments = [_read(step.arguments[k]) for k in _letters(step.statement, axioms)]
    for index in (texts["t"] for how, texts in use.changes if how == "at" and "t" in texts):
        arguments = [op.AT(argument, _read(index)) for argument in arguments]
    return _called(step.statement, arguments)
