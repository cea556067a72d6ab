"""Checks that imported jobs run in Talend's order: `order.py FIRST_SEED COUNT`, in an empty folder.

Each seed draws a job of loops, lookups, tUnites, triggers and failures. A model says what Talend's code would
print, and the job is then imported and run. Every source reads a clock that each tJava advances, so the rows
show when it ran.

The model has a difference that docs/talend.md lists: a component's triggers fire once its whole flow has
ended. So that rows which move in batches print the same, a flow has one component that prints.
"""

import itertools
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import studio

TICK = 'Numeric.sequence("clock", 1, 1)'
NOW = '(Integer) globalMap.getOrDefault("now", 0)'


@dataclass(eq=False)
class Part:
    """A component. `inputs` give it rows, and `loop` is the tLoop or tFlowToIterate that starts it."""

    name: str
    count: int = 0
    fails_at: int = 0
    inputs: list = field(default_factory=list)
    lookup: "Part" = None
    loop: "Part" = None
    triggers: list = field(default_factory=list)

    @property
    def kind(self):
        return self.name.rpartition("_")[0]

    @property
    def start(self):
        before = self.inputs[0] if self.inputs else self.loop
        return before.start if before else self

    def upstream(self):
        """The components of its subjob up to itself, without lookups."""
        for before in [self.loop] if self.loop else self.inputs:
            yield from before.upstream()
        yield self


class Drawing:
    """A random job. A subjob is known by its last component."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.parts, self.finished = [], []
        self.roots = [self.subjob(2) for _ in range(self.random.randint(1, 3))]
        self.random.shuffle(self.parts)
        self.roots.sort(key=lambda last: self.parts.index(last.start))

    def chance(self, share):
        return self.random.random() < share

    def part(self, kind, **details):
        self.parts.append(Part(f"{kind}_{len(self.parts) + 1}", **details))
        return self.parts[-1]

    def loop(self, depth, least=0):
        if self.chance(0.3):
            return self.part(
                "tFlowToIterate", inputs=[self.part("tRowGenerator", count=self.random.randint(least, 2))]
            )
        outer = self.loop(depth - 1, least) if depth and self.chance(0.2) else None
        return self.part("tLoop", count=self.random.randint(least, 2), loop=outer)

    def branch(self, depth, least):
        loop = self.loop(depth, least) if self.chance(0.4) else None
        source = self.part("tRowGenerator", count=self.random.randint(0, 2), loop=loop)
        return self.joined(source, depth)

    def joined(self, last, depth):
        if not depth or not self.chance(0.35):
            return last
        # Talend fails on a lookup whose loop has no item.
        lookup = self.flow(depth - 1, least=1)
        if self.chance(0.2):
            lookup.triggers.append(("COMPONENT_OK", self.subjob(0)))
        return self.part("tMap", inputs=[last], lookup=lookup)

    def flow(self, depth, least=0):
        if self.chance(0.6):
            return self.branch(depth, least)
        branches = [self.branch(depth, 0) for _ in range(self.random.randint(1, 3))]
        return self.joined(self.part("tUnite", inputs=branches), depth)

    def subjob(self, depth):
        if self.finished and depth < 2 and self.chance(0.2):
            return self.random.choice(self.finished)
        if self.chance(0.45):
            loop = self.loop(depth) if self.chance(0.4) else None
            last = self.part("tJava", loop=loop, fails_at=self.random.choice([0, 0, 0, 1, 2]))
        else:
            last = self.part("tJavaRow", inputs=[self.flow(depth)])
        members = list(last.upstream())
        # A branch of a tUnite would fire its triggers between the rows of one flow.
        unite = next((part for part in members if part.kind == "tUnite"), members[0])
        for _ in range(self.random.randint(0, 3) if depth else 0):
            kind = self.random.choice(
                ["SUBJOB_OK", "COMPONENT_OK", "RUN_IF", "SUBJOB_ERROR", "COMPONENT_ERROR"]
            )
            source = last.start if "SUBJOB" in kind else self.random.choice(members[members.index(unite) :])
            source.triggers.append((kind, self.subjob(depth - 1)))
        if depth < 2:
            self.finished.append(last)
        return last

    def save(self, name):
        links = []
        for part in self.parts:
            for order, source in enumerate(part.inputs, 1):
                links.append(studio.link(source.name, part.name, row(source)))
                if part.kind == "tUnite":
                    links[-1].attrib.update(lineStyle="10", mergeOrder=str(order))
            if part.lookup:
                links.append(studio.link(part.lookup.name, part.name, row(part.lookup), "LOOKUP"))
            if part.loop:
                links.append(studio.link(part.loop.name, part.name, kind="ITERATE"))
            for order, (kind, target) in enumerate(part.triggers, 1):
                condition = {"CONDITION": f"({NOW}) % 2 == 0"} if kind == "RUN_IF" else {}
                links.append(studio.link(part.name, target.start.name, kind=kind, **condition))
                links[-1].set("outputId", str(order))
        # Lookups load in the order of their links, which the model takes from here.
        self.random.shuffle(links)
        self.link_order = [link.get("label") for link in links]
        studio.job(name, *map(component, self.parts), *links)


def row(source):
    return f"from_{source.name}"


def component(part):
    name = part.name
    match part.kind:
        case "tLoop":
            return studio.node(name, FORLOOP=True, FROM="1", TO=str(part.count), STEP="1")
        case "tRowGenerator":
            values = [{"SCHEMA_COLUMN": "v", "ARRAY": f'"{name}@" + ({NOW})'}]
            return studio.node(name, "v", NB_ROWS=str(part.count), VALUES=values)
        case "tJavaRow":
            return studio.node(name, CODE=f'System.out.println("{name} " + input_row.v);')
        case "tJava":
            fails = (
                f'if (Numeric.sequence("{name}", 1, 1) == {part.fails_at}) throw new RuntimeException("no");'
            )
            return studio.java(name, f'globalMap.put("now", {TICK}); System.out.println("{name}"); {fails}')
        case "tMap":
            main, lookup = row(part.inputs[0]), row(part.lookup)
            tables = [
                studio.table("inputTables", main),
                studio.table("inputTables", lookup, matchingMode="ALL_ROWS", lookupMode="LOAD_ONCE"),
                studio.table("outputTables", row(part), {"v": f'{main}.v + "+" + {lookup}.v'}),
            ]
            return studio.tmap(name, {row(part): "v"}, *tables)
    return studio.node(name, "v")


class Thrown(Exception):
    """A tJava has failed."""


class Model:
    """Runs a drawing as Talend's generated code would."""

    def __init__(self, drawing):
        self.link_order = drawing.link_order
        self.printed, self.now, self.runs, self.loaded, self.status = [], 0, {}, {}, 0
        for root in drawing.roots:
            self.guarded(root)

    def guarded(self, last):
        """A failure ends every loop and trigger up to here, and only then do its own error branches run."""
        try:
            self.process(last)
        except Thrown as thrown:
            failed = thrown.args[0]
            branches = targets(failed, "COMPONENT_ERROR") + targets(failed.start, "SUBJOB_ERROR")
            self.status |= not branches
            for branch in branches:
                self.guarded(branch)

    def process(self, last, sink=None):
        maps = [part for part in last.upstream() if part.lookup]
        for part in sorted(maps, key=lambda part: self.link_order.index(row(part.lookup))):
            self.process(part.lookup, lambda rows, part=part: self.loaded.update({part: rows}))
        self.each_flow(last, sink or (lambda _: None))
        for target in targets(last.start, "SUBJOB_OK"):
            self.process(target)

    def each_flow(self, last, sink):
        """Runs the flow that ends in `last` once for each item of its loops, and gives `sink` its rows."""
        chain = [last]
        while chain[0].inputs and chain[0].kind != "tUnite":
            chain.insert(0, chain[0].inputs[0])

        def once():
            rows = []
            for part in chain:
                rows = self.rows(part, rows)
            sink(rows)
            for part in chain:
                self.close(part)

        def iterate(items):
            for _ in items:
                once()

        if chain[0].loop:
            self.each_flow(chain[0].loop, iterate)
        else:
            once()

    def rows(self, part, rows):
        match part.kind:
            case "tLoop" | "tRowGenerator":
                return [f"{part.name}@{self.now}"] * part.count
            case "tUnite":
                for branch in part.inputs:
                    self.each_flow(branch, rows.extend)
            case "tMap":
                return [f"{a}+{b}" for a, b in itertools.product(rows, self.loaded[part] or ["null"])]
            case "tJavaRow":
                self.printed += [f"{part.name} {value}" for value in rows]
            case "tJava":
                self.now += 1
                self.printed.append(part.name)
                self.runs[part] = self.runs.get(part, 0) + 1
                if self.runs[part] == part.fails_at:
                    raise Thrown(part)
        return rows

    def close(self, part):
        for kind, target in part.triggers:
            if kind == "COMPONENT_OK" or (kind == "RUN_IF" and self.now % 2 == 0):
                self.process(target)


def targets(part, wanted):
    return [target for kind, target in part.triggers if kind == wanted]


def difference(name, model):
    command = ["rowmill", "run", "--quiet", f"jobs/{name}.toml"]
    run = subprocess.run(command, check=False, capture_output=True, text=True)
    if (run.stdout.splitlines(), run.returncode) == (model.printed, model.status):
        return None
    talend = f"{model.printed}, status {model.status}"
    rowmill = f"{run.stdout.splitlines()}, status {run.returncode}"
    return f"{name}\n  Talend:  {talend}\n  Rowmill: {rowmill}\n{run.stderr}"


def main(first, count):
    models = {}
    for seed in range(first, first + count):
        drawing = Drawing(seed)
        drawing.save(f"Seed{seed}")
        models[f"Seed{seed}"] = Model(drawing)
    subprocess.run(["rowmill", "import", "shop", "--out", "jobs"], stdout=subprocess.DEVNULL, check=True)
    with ThreadPoolExecutor(2) as pool:
        found = [text for text in pool.map(difference, models, models.values()) if text]
    print(*found, f"{count - len(found)} of {count} jobs ran in Talend's order", sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
