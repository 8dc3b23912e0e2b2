"""`python -m benchmarks [NAME...]`, by default all of them."""

import sys
from importlib import import_module
from importlib.util import find_spec

from benchmarks.timing import print_races

RACES = ("online", "sparse", "finite_sums", "best_points", "start_up")
OTHERS = (
    "wide_rows",
    "limits",
    "growth",
    "interfaces",
    "optimizer_step",
    "bsug",
    "black_box",
    "worst_case",
    "smooth_worst_case",
    "rates",
)

# No extra installs AutoLyap, which is the peer of the rates.
wanted = sys.argv[1:] or [k for k in (*RACES, *OTHERS) if k != "rates" or find_spec("autolyap")]
modules = {name: import_module(f"benchmarks.{name}") for name in wanted}
if racing := [module for name, module in modules.items() if name in RACES]:
    print_races(race for module in racing for race in module.races())
for name in (name for name in wanted if name in OTHERS):
    modules[name].main()
