"""Loss sequences, finite sums, domains, file readers, compiled loops and best points."""
