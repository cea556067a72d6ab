import { PackageSearch } from "lucide-react";
import { useState } from "react";
import { useShallow } from "zustand/react/shallow";
import type { Catalogue } from "../api";
import { roleOf } from "../model/job";
import { relative, stemOf } from "../model/names";
import { summaryOf } from "../model/shape";
import { useFiles } from "../state/files";
import { kindOf } from "../state/project";
import { useJob } from "../state/studio";
import { Empty, matches, SearchBox } from "../ui/controls";
import { addToCanvas, DRAGGED_TYPE } from "./actions";
import { StepIcon } from "./StepIcon";

/** Most jobs are made of these, so they come first. */
const FAVOURITES = [
  "tFileInputDelimited",
  "tDBInput",
  "tMap",
  "tFilterRow",
  "tAggregateRow",
  "tSortRow",
  "tLogRow",
  "tFileOutputDelimited",
  "tDBOutput",
];

export function Palette({ catalogue }: { catalogue: Catalogue }) {
  const job = useJob();
  const [search, setSearch] = useState("");
  const composites = useFiles(
    useShallow(({ names, files }) =>
      names.filter((name) => name !== job.path && kindOf(name, files[name]?.text) === "composite"),
    ),
  );
  const items = [
    ...composites.map((file) => ({
      type: relative(job.path, file),
      name: stemOf(file),
      group: "this project",
      about: file,
      tone: "computes" as const,
    })),
    ...catalogue.components.map(({ name, pack, descriptor }) => ({
      type: name,
      name,
      group: pack,
      about: summaryOf(descriptor.settings),
      tone: roleOf(descriptor, descriptor.reach),
    })),
  ];
  const rank = (name: string) =>
    [
      name.toLowerCase().replace(/^t/, "") === search.toLowerCase().replace(/^t/, ""),
      matches(name, search) && FAVOURITES.includes(name),
      matches(name, search),
      true,
    ].indexOf(true);
  const found = items
    .filter(({ name, about }) => matches(`${name} ${about}`, search))
    .sort((one, other) => rank(one.name) - rank(other.name));
  const common = FAVOURITES.flatMap((favourite) => items.filter(({ name }) => name === favourite));
  const groups = search
    ? [["matches", found] as const]
    : [["common", common] as const, ...Map.groupBy(items, ({ group }) => group)];
  const add = (type: string) => {
    addToCanvas(job, type);
    setSearch("");
  };

  return (
    <>
      <div className="tools">
        <SearchBox
          label="Search components"
          value={search}
          onChange={setSearch}
          onKeyDown={({ key }) => key === "Enter" && search && found[0] && add(found[0].type)}
        />
      </div>
      <div className="list">
        {!found.length && <Empty icon={PackageSearch} title="No component matches" />}
        {groups.map(([group, members]) => (
          <section key={group} aria-label={group} hidden={!members.length}>
            <h2>{group}</h2>
            {members.map(({ type, name, about, tone }) => (
              <button
                key={type}
                type="button"
                className="item"
                title={about}
                aria-label={`Add ${name}`}
                draggable
                onDragStart={({ dataTransfer }) => dataTransfer.setData(DRAGGED_TYPE, type)}
                onClick={() => add(type)}
              >
                <StepIcon type={type} tone={tone} />
                <span>
                  {name}
                  {search && <small>{about}</small>}
                </span>
              </button>
            ))}
          </section>
        ))}
      </div>
    </>
  );
}
