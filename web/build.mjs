// Builds bundle/, which is committed so that building clscope needs no Node.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const [outdir] = process.argv.slice(2);
const { metafile } = await build({
  entryPoints: { page: "src/main.tsx" },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox121", "safari17.5"],
  lineLimit: 500,
  legalComments: "none",
  banner: { js: "// Built from web/src. The licences of its libraries are in licences.txt." },
  metafile: true,
});

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${readFileSync(`${folder}/${licence}`, "utf8").trim()}\n`;
});
writeFileSync(`${outdir}/licences.txt`, notices.join(`\n${"-".repeat(80)}\n`));
