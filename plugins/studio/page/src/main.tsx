import { createRoot } from "react-dom/client";
import { call, messageOf, signIn } from "./api";
import { fileAt, refresh, refreshList, useFiles, watch } from "./state/files";
import { kindOf } from "./state/project";
import { IMPORT, open, useStudio } from "./state/studio";
import { App } from "./ui/App";
import { Failed } from "./ui/controls";
import "./styles/index.css";

/** How many files are read to find a job to start with. */
const FIRST_FILES = 20;

/** The file that this tab had open, or else the first job. */
async function openFirstFile(): Promise<void> {
  await refreshList();
  const { names } = useFiles.getState();
  const last = sessionStorage.getItem("open") ?? "";
  if (last === IMPORT || names.includes(last)) return open(last);
  const first = names.filter((name) => name.endsWith(".toml")).slice(0, FIRST_FILES);
  await refresh(first);
  const job = first.find((name) => kindOf(name, fileAt(name).text) === "job");
  if (job) await open(job);
}

const root = createRoot(document.getElementById("root") ?? document.body);
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
// With `--port`, the address of a new Studio differs only after the `#`, which alone would load nothing.
addEventListener("hashchange", () => location.reload());
try {
  await signIn();
  const [catalogue] = await Promise.all([call("catalogue", {}), openFirstFile()]);
  watch(() => useStudio.getState().path);
  root.render(<App catalogue={catalogue} />);
} catch (error) {
  root.render(<Failed title="Studio can't start" text={messageOf(error)} />);
}
