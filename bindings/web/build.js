// Builds the standard client's WebAssembly into dist/wasm.js. As a module it works with any bundler, or with none.

import { spawnSync } from "node:child_process";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

const TARGET = "wasm32-unknown-unknown";
const command = `build --locked -p tickmesh-client-web --example standard --profile web --target ${TARGET}`.split(" ");
const built = spawnSync("cargo", [...command, "--message-format=json-render-diagnostics"], {
  cwd: new URL("../..", import.meta.url),
  stdio: ["ignore", "pipe", "inherit"],
  encoding: "utf8",
  maxBuffer: Infinity,
});
if (built.status !== 0) {
  console.error(`error: cargo did not build the client; if Rust lacks the target, run \`rustup target add ${TARGET}\``);
  process.exit(1);
}
const files = built.stdout
  .trim()
  .split("\n")
  .flatMap((line) => JSON.parse(line).filenames ?? []);
const wasm = gzipSync(readFileSync(files.find((file) => file.endsWith("standard.wasm"))), { level: 9 });
writeFileSync(new URL("dist/wasm.js", import.meta.url), `export default "${wasm.toString("base64")}";\n`);
// npm packs no symbolic link.
for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) {
  copyFileSync(new URL(`../../${name}`, import.meta.url), new URL(`dist/${name}`, import.meta.url));
}
