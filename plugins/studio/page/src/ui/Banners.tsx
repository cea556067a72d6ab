// What the user must know about their edits, for as long as it holds.

import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { fileNameOf } from "../model/names";
import { overrule, useFiles } from "../state/files";
import { attempt } from "../state/studio";
import { Button, Prose } from "./controls";

export function Banners() {
  const conflict = useFiles((state) => state.conflict);
  const lost = useFiles((state) => state.lost);
  const unsaved = useFiles(({ files }) =>
    Object.keys(files).find((path) => files[path]?.error && files[path].text !== files[path].saved),
  );
  const file = useFiles(({ files }) => files[unsaved ?? ""]);
  const settle = () => useFiles.setState({ conflict: undefined });
  return (
    <div>
      {unsaved && file ? (
        <Banner text={`Your edits of \`${unsaved}\` are not saved: ${file.error}. Studio keeps trying.`}>
          <Button onClick={() => download(unsaved, file.text ?? "")}>Download my text</Button>
        </Banner>
      ) : (
        lost && <Banner text={`Studio can't be reached: ${lost}. All your edits were saved.`} />
      )}
      {conflict && (
        <Banner
          text={`\`${conflict.path}\` changed on disk while you were editing it, and that version is shown.${conflict.kept ? ` Yours is in \`${conflict.kept}\`.` : ""}`}
        >
          <Button
            title="The other version is then kept beside the file"
            onClick={() => attempt(() => overrule(conflict))}
          >
            Use mine
          </Button>
          <Button onClick={settle}>Keep this one</Button>
        </Banner>
      )}
    </div>
  );
}

function Banner({ text, children }: { text: string; children?: ReactNode }) {
  return (
    <div className="banner" role="alert">
      <TriangleAlert aria-hidden />
      <p>
        <Prose text={text} />
      </p>
      {children}
    </div>
  );
}

function download(path: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: fileNameOf(path) }).click();
  URL.revokeObjectURL(href);
}
