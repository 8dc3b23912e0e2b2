"""The mark that an optimizer leaves in its `state_dict`, and the form in which it is pickled."""

from contextlib import suppress
from typing import Any

from theory.errors import InputError
from theory.methods.parameters import every_reading
from theory.methods.programs import PROGRAMS
from theory.methods.rule import Rule
from theory.methods.rules import RULES
from theory.methods.traced import traced


def require_own(state: dict[str, Any], method: str, newest: int) -> None:
    if not {"state", "param_groups"} <= state.keys():
        raise InputError("this is not what an optimizer's state_dict() returns")
    for group in state["param_groups"]:
        if group.get("method") != method:
            other = group.get("method", "another optimizer")
            raise InputError(f"this state is that of {other}, not of {method}")
        if group["version"] not in range(1, newest + 1):
            raise InputError(f"this state has format version {group['version']}. Upgrade optaudit")


def require_entries(groups: list[dict[str, Any]], keys: set[str], optimizer: object) -> None:
    """A name is not enough: both kinds of optimizer take a rule, and its author may edit it."""
    for group in groups:
        if missing := keys - group.keys():
            raise InputError(
                f"this state lacks {', '.join(sorted(missing))}, so it is not that of "
                f"{type(optimizer).__name__} with {group['method']} as it is now written"
            )


def portable(rule: Rule) -> Rule:
    """A user's rule is pickled as its graphs, so that it is unpickled without the user's code."""
    if (RULES | PROGRAMS).get(rule.name) is rule:
        return rule
    possible = []
    for readings in every_reading(rule.readings):
        with suppress(InputError, KeyError):  # A rule may refuse some combinations.
            rule.graph(readings)
            possible.append(readings)
    return traced(rule, possible)
