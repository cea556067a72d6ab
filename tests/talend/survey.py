"""Imports each repository in a folder, and prints the share of jobs that are ready. Nothing is run.

No repository counts for more than 20 jobs. Jobs with no active component are left out, and jobs of
one name in one repository count once.

A second share leaves out the blocked jobs that are out of reach, and keeps the weights of the rest.
A job is out of reach only if one of its blockers, or of its children's, shows that:
  - it needs an add-on: a component or a missing joblet that components.txt doesn't list, or the
    spatial add-on's `Geometry` type;
  - it needs a server: a component of one of the families in SERVERS;
  - Talend could not build it: it runs a job that the project lacks, or its Talend file itself shows
    Java that can't compile. That is a context variable that it doesn't declare, a row that it doesn't
    have, or a tMap that copies a string to a number or a date, or one of those to a string.
Every other blocked job counts against Rowmill, even one with a syntax or a type error, because such
an error may be the importer's.
"""

import argparse
import functools
import json
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

CAP = 20

SERVERS = re.compile(
    "t(Azure|BigQuery|Cassandra|DataStewardship|Dropbox|ESB|GS[A-Z]|GoogleDrive|HBase|HDFS|Hive|Impala"
    "|JBossESB|JIRA|JMS|Kafka|LDAP|Marketo|MicrosoftCrm|Mom|MongoDB|Neo4j|NetSuite|RESTRequest"
    "|RESTResponse|Salesforce|SAP(?!Hana)|ServiceNow)"
)

LISTED = Path(__file__).with_name("components.txt").read_text()
# The newest components are stored without their `t`.
TALENDS_OWN = {form for name in re.sub("#.*", "", LISTED).split() for form in [name, name.removeprefix("t")]}

NOT_TEXT = {f"id_{kind}" for kind in ["Integer", "Long", "Short", "Float", "Double", "BigDecimal", "Date"]}

Job = dict[str, Any]


def import_each(arguments: argparse.Namespace) -> None:
    for repository in sorted(arguments.repositories.iterdir()):
        if re.search(arguments.only, repository.name):
            out = arguments.out / repository.name
            shutil.rmtree(out, ignore_errors=True)
            command = [arguments.rowmill, "import", repository.resolve(), "--out", out]
            command += ["--report", f"{out}.json"]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if done.returncode and "holds no Talend job" not in done.stderr:
                raise SystemExit(f"{repository.name}: {done.stderr}")


def weighted_jobs(reports: list[Path]) -> list[tuple[float, Job]]:
    jobs = []
    for report in reports:
        imported = json.loads(report.read_text())["jobs"]
        sources = {Path(job["file"]).resolve(): Path(job["source"]) for job in imported}
        for blocker in (blocker for job in imported for blocker in job["blockers"]):
            blocker["source"] = sources.get(Path(blocker["file"] or "").resolve())
        named = {job["name"]: job for job in imported if job["components"]}
        jobs += [(min(1, CAP / len(named)), job) for job in named.values()]
    return jobs


@functools.cache
def read_item(source: Path) -> str:
    return source.read_text(errors="replace")


@functools.cache
def copies_to_another_type(source: Path) -> bool:
    """Whether a tMap that converts no types gives a column of one type to an output of another."""
    for node in ElementTree.parse(source).iterfind(".//{*}node[@componentName='tMap']"):
        switches = {part.get("name"): part.get("value") for part in node.iterfind("{*}elementParameter")}
        if switches.get("ENABLE_AUTO_CONVERT_TYPE") == "true" or switches.get("ACTIVATE") == "false":
            continue
        types = {
            f"{table.get('name')}.{column.get('name')}": column.get("type")
            for table in node.iterfind(".//{*}inputTables")
            for column in table
        }
        for column in node.iterfind(".//{*}outputTables/*"):
            pair = {types.get(column.get("expression", "").strip()), column.get("type")}
            if "id_String" in pair and pair & NOT_TEXT:
                return True
    return False


def cannot_compile(blocker: dict[str, Any]) -> bool:
    """Whether the Talend file that the blocker came from has the mistake too."""
    source, message = blocker["source"], blocker["message"]
    if source is None or not source.is_file():
        return False
    item = read_item(source)
    if missing := re.search(r"`context` has no variable named `(\w+)`$", message):
        is_read = re.search(rf"\bcontext\.{missing[1]}\b", item)
        return bool(is_read) and not re.search(rf'<contextParameter [^>]*\bname="{missing[1]}"', item)
    if missing := re.search(r"there is no (?:column|variable) named `(row\d+)`$", message):
        return f"{missing[1]}." in item and not re.search(rf'<connection [^>]*\blabel="{missing[1]}"', item)
    return message.endswith("is needed here") and copies_to_another_type(source)


def why_out_of_reach(job: Job) -> str | None:
    for blocker in job["blockers"]:
        kind = blocker["kind"]
        is_component = re.fullmatch(r"\w+", kind)
        if is_component and kind not in TALENDS_OWN or kind == "there is no type named `Geometry`":
            return "need an add-on"
        if is_component and SERVERS.match(kind):
            return "need a server"
        if kind == "tRunJob: a child job that is not in the project" or cannot_compile(blocker):
            return "can't be built by Talend"
    return None


def print_blockers(jobs: list[tuple[float, Job]], top: int) -> None:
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
    for kind in sorted(blocks, key=lambda kind: -frees[kind] - blocks[kind])[:top]:
        print(f"{frees[kind]:6.1f} {blocks[kind]:6.1f}  {kind}  {places[kind]}")


def share(jobs: list[tuple[float, Job]]) -> str:
    total = sum(weight for weight, _ in jobs)
    ready = [weight for weight, job in jobs if job["ready"]]
    fraction = sum(ready) / total if total else 0
    return f"{fraction:.1%} ({sum(ready):.1f} of {total:.0f}); {len(ready)} of {len(jobs)} jobs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rowmill", type=Path)
    parser.add_argument("repositories", type=Path, help="a folder with one checkout in each subfolder")
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", default="", help="import only these again (a regular expression)")
    parser.add_argument("--count", default="", help="count only these (a regular expression)")
    parser.add_argument("--top", type=int, default=40, help="how many blockers to list")
    arguments = parser.parse_args()
    import_each(arguments)

    reports = [path for path in sorted(arguments.out.glob("*.json")) if re.search(arguments.count, path.stem)]
    jobs = weighted_jobs(reports)
    print_blockers(jobs, arguments.top)
    by_reason = defaultdict(list)
    for weight, job in jobs:
        by_reason[why_out_of_reach(job)].append((weight, job))
    within_reach = by_reason.pop(None, [])
    for reason, left_out in sorted(by_reason.items()):
        print(f"out of reach: {len(left_out)} jobs {reason} ({sum(weight for weight, _ in left_out):.1f})")
    print(f"ready, of those within reach: {share(within_reach)}")
    print(f"ready: {share(jobs)} in {len(reports)} repositories")


if __name__ == "__main__":
    main()
