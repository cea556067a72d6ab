import { FilePlus, FolderInput, Workflow, X } from "lucide-react";
import { Component, type ReactNode, useEffect } from "react";
import { type Catalogue, messageOf } from "../api";
import { HubScreen } from "../project/HubScreen";
import { ImportScreen } from "../project/ImportScreen";
import { useFiles } from "../state/files";
import { attempt, IMPORT, open, show, useStudio } from "../state/studio";
import { Banners } from "./Banners";
import { Button, classes, Empty, Failed, IconButton, Prose } from "./controls";
import { Dialogs } from "./Dialogs";
import { FileText } from "./FileText";
import { onKey } from "./keys";
import { Sidebar } from "./Sidebar";
import { TopBar } from "./TopBar";
import { Workspace } from "./Workspace";

export function App({ catalogue }: { catalogue: Catalogue }) {
  const path = useStudio((studio) => studio.path);
  const isReadable = useFiles(({ files }) => typeof files[path]?.text === "string");
  useEffect(() => {
    addEventListener("keydown", onKey, { capture: true });
    return () => removeEventListener("keydown", onKey, { capture: true });
  }, []);
  return (
    <div className="app">
      <TopBar />
      <Banners />
      <div className="body">
        <Boundary key={path.endsWith(".toml") ? "job" : path}>
          {path.endsWith(".toml") && isReadable ? (
            <Workspace path={path} catalogue={catalogue} />
          ) : (
            <>
              <Sidebar catalogue={catalogue} />
              <main>
                <OtherScreen key={path} path={path} />
              </main>
            </>
          )}
        </Boundary>
      </div>
      <Dialogs catalogue={catalogue} />
      <Notice />
    </div>
  );
}

function OtherScreen({ path }: { path: string }) {
  const file = useFiles(({ files }) => files[path]);
  if (path === IMPORT) return <ImportScreen />;
  if (path.endsWith(".hub")) return <HubScreen path={path} />;
  if (typeof file?.text === "string") return <FileText path={path} />;
  if (path)
    return (
      <Failed
        title={`${path} can't be shown`}
        text={file?.error ?? "It is no longer on disk. Undo or redo brings it back."}
      />
    );
  return (
    <Empty icon={Workflow} title="Welcome to Rowmill Studio">
      <p>Draw a job, or bring your Talend project. Each change is saved at once, as TOML in this folder.</p>
      <div className="row">
        <Button className="primary" icon={FilePlus} onClick={() => show({ dialog: { kind: "new" } })}>
          New job
        </Button>
        <Button icon={FolderInput} onClick={() => attempt(() => open(IMPORT))}>
          Import from Talend
        </Button>
      </div>
    </Empty>
  );
}

function Notice() {
  const notice = useStudio((studio) => studio.notice);
  useEffect(() => {
    const timer = notice && setTimeout(() => show({ notice: undefined }), notice.isError ? 10_000 : 4000);
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <div aria-live="polite">
      {notice && (
        <div className={classes("notice", notice.isError && "error")}>
          <p>
            <Prose text={notice.text} />
          </p>
          <IconButton icon={X} label="Dismiss" onClick={() => show({ notice: undefined })} />
        </div>
      )}
    </div>
  );
}

/** A fault in one screen leaves the rest of the page, and with it the saving of edits, alive. */
class Boundary extends Component<{ children: ReactNode }, { fault?: string }> {
  state: { fault?: string } = {};

  static getDerivedStateFromError(error: unknown) {
    return { fault: messageOf(error) };
  }

  render() {
    const { fault } = this.state;
    return fault ? (
      <Failed title="Studio can't draw this" text={`${fault}. Your edits are saved: load the page again.`} />
    ) : (
      this.props.children
    );
  }
}
