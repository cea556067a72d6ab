"""Chooses the cases to run on another system, and names each that is left out, with its reason.

Usage: choose_cases.py LIST [TEXT...]

It prints arguments for the test `cases`, one on each line. That takes one filter, so they skip the others.
With TEXT, only the cases whose `file: name` holds one of them count. In LIST, each paragraph is a reason, in
lines that start with `#`, and then the starts of the names that it leaves out.
"""

import sys
from pathlib import Path


def all_cases() -> list[str]:
    files = sorted((Path(__file__).parent / "cases").glob("*.cases"))
    lines = ((file.stem, line) for file in files for line in file.read_text(encoding="utf-8").split("\n"))
    return [f"{topic}: {line[4:].rstrip()}" for topic, line in lines if line.startswith("=== ")]


def reasons(listing: Path) -> dict[str, str]:
    """The reason for each start of a name."""
    found = {}
    for paragraph in listing.read_text(encoding="utf-8").split("\n\n"):
        lines = paragraph.splitlines()
        reason = " ".join(line[1:].strip() for line in lines if line.startswith("#"))
        found.update({line: reason for line in lines if not line.startswith("#")})
    return found


def main() -> None:
    listing, *texts = sys.argv[1:]
    cases, left_out = all_cases(), reasons(Path(listing))
    for start, reason in left_out.items():
        if not reason or not any(case.startswith(start) for case in cases):
            sys.exit(f"{listing}: `{start}` has no reason, or is the start of no case")
    wanted = [case for case in cases if not texts or any(text in case for text in texts)]
    chosen = []
    for case in wanted:
        why = next((reason for start, reason in left_out.items() if case.startswith(start)), None)
        if why is None:
            chosen.append(case)
        else:
            print(f"left out: {case}\n    {why}", file=sys.stderr)
    if not chosen:
        sys.exit("no case is chosen")
    print(f"{len(chosen)} cases are chosen, and {len(wanted) - len(chosen)} left out", file=sys.stderr)
    print("--exact", *(f"--skip={case}" for case in cases if case not in chosen), sep="\n")


if __name__ == "__main__":
    main()
