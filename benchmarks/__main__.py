"""Run the benchmarks beside their peers, and write their figures into docs/benchmarks.md."""

import argparse
import os
import platform
import re
from datetime import date
from pathlib import Path

from benchmarks import chart, page
from benchmarks.harness import NO_TELEMETRY, apart
from benchmarks.parts import PARTS, run


def _machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"measured in {date.today():%B %Y} on {len(os.sched_getaffinity(0))} cores "
        f"({model[1] if model else platform.machine()}) with {memory:.0f} GB, "
        f"under Linux and Python {platform.python_version()}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--print", action="store_true", help="leave the page as it is")
    asked = parser.parse_args()
    os.environ.update(NO_TELEMETRY)
    for name in asked.only:
        figures = apart(run, name)
        print(f"{name}\n\n{figures}\n", flush=True)
        if not asked.print:
            page.fill(name, figures)
            page.credit(name, _machine())
            chart.draw()
