"""Lyapunov functions: inequalities between a linear method's vectors, found and then written out.

A `Window` names the vectors of a few rounds on a smooth function, and knows the equations that tie
them. `premises` has what the setting says of them. Each step of a proof is then a `Combination` of
premises and squares, and there are two ways to find them:

- `contraction` finds the least linear rate, in floats and with a margin. Finite sums use it too.
- `search` finds a function for a given `Goal`, in exact numbers, also where terms must cancel.

Either gives a `Lyapunov`, of which `induction` and a `Writer` make a derivation.
"""
