// usage: node bundle-page.js OUTPUT
// Bundles the report page's modules into one script, with the licence of each library in it.
// It also runs on Node.js 18, which is what Debian 12 and Ubuntu 24.04 have.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const sourceDirectory = fileURLToPath(new URL("..", import.meta.url));
const { outputFiles, metafile } = buildSync({
  absWorkingDir: sourceDirectory,
  entryPoints: ["report/page/main.js"],
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome117", "firefox119", "safari17.4"],
  metafile: true,
  write: false,
});
const packageDirectories = new Set(
  Object.entries(Object.values(metafile.outputs)[0].inputs)
    .filter(([, input]) => input.bytesInOutput > 0)
    .flatMap(([path]) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []),
);
const licences = [...packageDirectories].map(
  (directory) =>
    `${directory.replace(/.*node_modules\//, "")}\n${readFileSync(join(sourceDirectory, directory, "LICENSE"), "utf8")}`,
);
writeFileSync(process.argv[2], `${outputFiles[0].text}/*\n${licences.join("\n")}*/\n`);
