"""A claim's proof, elaborated in every case that the claim covers and handed to the kernel.

Nothing in this package is trusted.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from theory.claims import Claim
from theory.errors import InputError
from theory.methods.tracing import locate
from theory.proofs.derivations import Derivation, Kind
from verify.kernel import proofs
from verify.kernel.intervals import Unproved
from verify.kernel.proofs import steps as kernel
from verify.kernel.proofs.premises import Premises, cases
from verify.prover.elaboration import Checked, elaborate
from verify.prover.filing import proof_file
from verify.prover.kept_files import KeptFile
from verify.prover.transcript import Transcript

_RUNS_TO_TRY = 400
_OBJECTS_BETWEEN_SWEEPS = 200_000


@dataclass(frozen=True, eq=False)
class Case:
    premises: Premises
    derivation: Derivation
    steps: list[Checked]
    transcript: Transcript

    @property
    def invalid(self) -> list[Checked]:
        return [step for step in self.steps if not step.valid and step.step.kind != Kind.ASSUMED]

    @property
    def shortfall(self) -> str:
        """Why this case is not proved, or nothing if it is."""
        if invalid := self.invalid:
            return f"step {self.steps.index(invalid[0]) + 1} does not check: {invalid[0].reason}"
        if assumed := [str(place) for place, step in enumerate(self.steps, 1) if not step.valid]:
            return f"these steps are assumed: {', '.join(assumed)}"
        if not any(checked.step.kind == Kind.CONCLUSION for checked in self.steps):
            return "no step concludes the claim"
        return ""

    @property
    def shown(self) -> list[int]:
        """The places in the transcript of the claim, and of what each step of the proof asserts."""
        facts = [*kernel.goals(self.premises), *(c.known for c in self.steps if c.known)]
        return [self.transcript.place(known) for known in facts]

    def witnesses(self) -> dict[Checked, str]:
        """Numbers that break the invalid steps, from runs that meet all that the proof assumes."""
        from verify.prover.small_runs import small_runs, witness

        if not any(checked.known for checked in self.invalid):
            return {}
        assumed = [c.known for c in self.steps if c.step.kind == Kind.ASSUMED and c.known]
        tries = _RUNS_TO_TRY if self.premises.claim.online else _RUNS_TO_TRY // 20
        runs = small_runs(self.premises, tries)
        fitting = [run for run in runs if not any(any(run.breaks(known)) for known in assumed)]
        return {
            c: witness(c.known, fitting) or (witness(c.unmet, fitting) if c.unmet else "")
            for c in self.invalid
            if c.known
        }


@dataclass(frozen=True, eq=False)
class CheckedProof:
    claim: Claim
    derivations: tuple[tuple[Premises, Derivation], ...]
    kept: dict[str, Any] | None = None
    """Its file from an earlier run, which the kernel has just accepted."""

    @cached_property
    def cases(self) -> tuple[Case, ...]:
        return tuple(Case(given, d, *elaborate(d, given)) for given, d in self.derivations)

    @property
    def telling(self) -> Case:
        """The first case that fails, or else the first."""
        return min(self.cases, key=lambda case: (not case.invalid, not case.shortfall))

    @property
    def on_trust(self) -> list[str]:
        """The steps that rest on z3's word, since no kernel steps were found for them."""
        if self.kept:
            return []
        found = (f"step {k}" for c in self.cases for k, s in enumerate(c.steps, 1) if s.on_trust)
        listed = list(dict.fromkeys(found))
        if not listed and any(case.transcript.has_unchecked for case in self.cases):
            return ["that the assumptions have a value"]
        return listed

    @cached_property
    def _written(self) -> dict[str, Any]:
        return proof_file(self.claim, [(case.transcript, case.shown) for case in self.cases])

    @property
    def file(self) -> dict[str, Any] | None:
        """The content of its file, if the kernel accepts every step."""
        return (self.kept or self._written) if self.proves and not self.on_trust else None

    @cached_property
    def shortfall(self) -> str:
        """Why the claim is not proved, or nothing if it is. The kernel has the last word."""
        if self.kept:
            return ""
        if self.telling.shortfall:
            return self.telling.shortfall
        try:
            if self.on_trust:
                for case in self.cases:
                    kernel.derive(case.transcript.steps, case.premises)  # type: ignore[arg-type]
            else:
                proofs.check(proofs.read(self._written))
        except (Unproved, InputError) as fault:
            return f"the kernel does not accept it: {fault}"
        return ""

    @property
    def proves(self) -> bool:
        return not self.shortfall


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A proof makes many small objects that live on. Sweeping them all took a third of its time."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and _OBJECTS_BETWEEN_SWEEPS)
    try:
        yield
    finally:
        if before[0] != _OBJECTS_BETWEEN_SWEEPS:  # Otherwise another thread restores it.
            gc.set_threshold(*before)


@_seldom_collecting()
def check_proof(claim: Claim, keep: bool = False) -> CheckedProof:
    """With `keep`, the file is looked for in the cache, and is left there for the next time."""
    assert claim.proof
    if claim.limit:
        raise InputError(f"{claim.id} is about a limit, and its bound is only a yardstick")
    written = []
    for premises in cases(claim):
        derivation = Derivation(premises.readings, premises.constant)
        try:
            claim.proof(derivation)
        except Exception as error:
            code = getattr(claim.proof, "__code__", None)
            place = locate(error, code.co_filename, code.co_firstlineno) if code else ""
            raise InputError(f"cannot read the proof of {claim.id}: {error}\n{place}") from None
        written.append((premises, derivation))
    if not written:
        raise InputError(f"the assumptions of {claim.id} contradict each other")
    kept = KeptFile(claim, [derivation for _, derivation in written]) if keep else None
    proof = CheckedProof(claim, tuple(written), kept.accepted() if kept else None)
    if proof.file and kept and not proof.kept:
        kept.keep(proof.file)
    return proof
