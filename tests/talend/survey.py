"""Imports each repository in a folder, and prints the share of jobs that are ready.

No repository counts for more than 20 jobs. Jobs with no active component are left out, and jobs of
one name in one repository count once. Nothing is run.
"""

import argparse
import json
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

CAP = 20


def import_each(arguments: argparse.Namespace) -> None:
    for repository in sorted(arguments.repositories.iterdir()):
        if re.search(arguments.only, repository.name):
            out = arguments.out / repository.name
            shutil.rmtree(out, ignore_errors=True)
            command = [arguments.rowmill, "import", repository, "--out", out]
            subprocess.run([*command, "--report", f"{out}.json"], stdout=subprocess.DEVNULL, check=True)


def weighted_jobs(out: Path) -> list[tuple[float, dict[str, Any]]]:
    jobs = []
    for report in sorted(out.glob("*.json")):
        named = {job["name"]: job for job in json.loads(report.read_text())["jobs"] if job["components"]}
        jobs += [(min(1, CAP / len(named)), job) for job in named.values()]
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rowmill", type=Path)
    parser.add_argument("repositories", type=Path, help="a folder with one checkout in each subfolder")
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", default="", help="import only these again (a regular expression)")
    parser.add_argument("--top", type=int, default=40, help="how many blockers to list")
    arguments = parser.parse_args()
    import_each(arguments)

    jobs = weighted_jobs(arguments.out)
    frees: dict[str, float] = defaultdict(float)
    blocks: dict[str, float] = defaultdict(float)
    places = {}
    for weight, job in sorted(jobs, key=lambda pair: pair[0]):
        kinds = {blocker["kind"]: blocker for blocker in job["blockers"]}
        for kind, blocker in kinds.items():
            frees[kind] += weight * (len(kinds) == 1)
            blocks[kind] += weight
            places[kind] = f"{blocker['file']}:{blocker['line']}"
    print(" frees blocks")
    for kind in sorted(blocks, key=lambda kind: -frees[kind] - blocks[kind])[: arguments.top]:
        print(f"{frees[kind]:6.1f} {blocks[kind]:6.1f}  {kind}  {places[kind]}")
    total = sum(weight for weight, _ in jobs)
    ready = [weight for weight, job in jobs if job["ready"]]
    print(
        f"ready: {sum(ready) / total:.1%} ({sum(ready):.1f} of {total:.0f}); {len(ready)} of {len(jobs)} jobs"
    )


if __name__ == "__main__":
    main()
