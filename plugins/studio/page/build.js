// Bundles the page into dist/, which the pack's build script embeds.

import { copyFileSync } from "node:fs";
import { build } from "esbuild";

await build({
  entryPoints: { studio: "src/main.tsx" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  jsx: "automatic",
  target: ["chrome123", "firefox128", "safari17.5"],
  define: { "process.env.NODE_ENV": '"production"' },
  logLevel: "warning",
});
for (const name of ["index.html", "icon.svg"]) copyFileSync(`src/${name}`, `dist/${name}`);
