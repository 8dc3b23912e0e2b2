"""Update rules, assumptions and claims, as SymPy objects. Nothing here runs a method."""
