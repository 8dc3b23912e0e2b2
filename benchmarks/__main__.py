"""`python -m benchmarks [NAME...]`, by default all of them."""

import sys
from importlib import import_module

from benchmarks.timing import print_races

RACES = ("online", "sparse", "finite_sums", "best_points", "start_up")
OTHERS = (
    "limits",
    "growth",
    "interfaces",
    "optimizer_step",
    "bsug",
    "black_box",
    "worst_case",
    "smooth_worst_case",
)

wanted = sys.argv[1:] or [*RACES, *OTHERS]
modules = {name: import_module(f"benchmarks.{name}") for name in wanted}
if racing := [module for name, module in modules.items() if name in RACES]:
    print_races(race for module in racing for race in module.races())
for name in (name for name in wanted if name in OTHERS):
    modules[name].main()
