// The panel that shows a component. All text goes in as text, never as markup.
"use strict";

const jobs = JSON.parse(document.getElementById("facts").textContent);
const panel = document.querySelector("aside");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const soft = (text) => element("span", { className: "soft" }, text);
const card = (job, component) => document.getElementById(`c-${job}-${component}`);

function unmark(mark) {
  document.querySelectorAll(`.card.${mark}`).forEach((marked) => marked.classList.remove(mark));
}

function hidePanel() {
  panel.hidden = true;
  ["chosen", "traced"].forEach(unmark);
}

// One column, and under it those that it is made from. Where paths meet again, the rest is shown once.
function lineage(job, [component, port, column], shown) {
  const own = jobs[job][component];
  const { name, rule, sources } = own.ports[port].columns[column];
  const line = element("li", {}, name, soft(` in ${own.name}`));
  const key = `${component} ${port} ${column}`;
  if (shown.has(key)) {
    return [line];
  }
  shown.add(key);
  card(job, component).classList.add("traced");
  line.append(rule === null ? "" : element("code", {}, rule));
  const branches = sources.map((source) => lineage(job, source, shown));
  if (branches.length === 1) {
    return [line, ...branches[0]];
  }
  line.append(...branches.map((lines) => element("ul", { className: "lineage" }, ...lines)));
  return [line];
}

function toggleLineage(job, place, button) {
  const wasOpen = button.ariaExpanded === "true";
  panel.querySelectorAll("tr.trace").forEach((row) => row.remove());
  panel.querySelectorAll("button.column").forEach((other) => (other.ariaExpanded = "false"));
  unmark("traced");
  if (!wasOpen) {
    button.ariaExpanded = "true";
    const lines = element("ul", { className: "lineage" }, ...lineage(job, place, new Set()));
    button.closest("tr").after(element("tr", { className: "trace" }, element("td", { colSpan: 2 }, lines)));
  }
}

function portTable(job, component, port) {
  const { columns } = jobs[job][component].ports[port];
  if (columns === null) {
    return element("p", {}, soft("Only data can tell its columns."));
  }
  const rows = columns.map(({ name, kind }, column) => {
    const button = element("button", { className: "column", ariaExpanded: "false" }, name);
    button.onclick = () => toggleLineage(job, [component, port, column], button);
    return element("tr", {}, element("td", {}, button), element("td", {}, soft(kind)));
  });
  return element("table", {}, ...rows);
}

function showComponent(job, component) {
  hidePanel();
  const { name, subtitle, counts, settings, ports } = jobs[job][component];
  const count = ([what, number]) =>
    element("tr", {}, element("td", {}, what), element("td", { className: "number" }, number));
  panel.replaceChildren(
    element("button", { className: "close", ariaLabel: "Close", onclick: hidePanel }, "×"),
    element("h2", {}, name),
    element("p", {}, soft(subtitle)),
    element("table", {}, ...counts.map(count)),
    element("h3", {}, "Settings"),
    element("pre", {}, settings),
    ...ports.flatMap((port, number) =>
      port.shown ? [element("h3", {}, `Columns at ${port.name}`), portTable(job, component, number)] : [],
    ),
  );
  panel.hidden = false;
  panel.scrollTop = 0;
  card(job, component).classList.add("chosen");
}

function showById(id) {
  const [, job, component] = /^c-(\d+)-(\d+)$/.exec(id) ?? [];
  if (jobs[job]?.[component]) {
    showComponent(Number(job), Number(component));
  }
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  showById(link ? link.getAttribute("href").slice(1) : target.closest(".card")?.id);
});
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape") {
    hidePanel();
  } else if (key === "Enter") {
    showById(target.id);
  }
});
showById(location.hash.slice(1));
