// Bundles src/ into dist/, with the licences of the packages that went in.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["src/main.tsx", "src/styles/index.css"].map((source) => ({ in: source, out: "app" })),
  outdir: "dist",
  assetNames: "[name]",
  loader: { ".woff2": "file" },
  target: ["chrome123", "firefox125", "safari17.5"],
  format: "esm",
  bundle: true,
  minify: true,
  metafile: true,
  legalComments: "none",
  logLevel: "warning",
});
for (const name of ["index.html", "icon.svg"]) copyFileSync(`src/${name}`, `dist/${name}`);

const packages = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const licences = [...new Set(packages)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^(un)?licen[sc]e/i.test(file));
  return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(`${folder}/${file}`, "utf8"))].join(
    "\n\n",
  );
});
writeFileSync("dist/licences.txt", licences.join(`\n${"-".repeat(80)}\n`));
