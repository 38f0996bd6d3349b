#!/usr/bin/env bash
# Builds the npm package and the page, lints all JavaScript and TypeScript, and plays in Chromium.
# Usage: checks/browser.sh BINARY. It needs Rust's wasm32-unknown-unknown target, psql, and TICKMESH_TEST_DATABASE.
set -euo pipefail
[[ $# == 1 && -x $1 ]] || { echo "usage: $0 BINARY" >&2; exit 1; }
TICKMESH_TEST_BINARY=$(realpath "$1")
export TICKMESH_TEST_BINARY
cd "$(dirname "$0")/.."

npm run --silent --prefix examples/browser setup
cargo build --locked -q -p tickmesh-client-web --examples --profile web --target wasm32-unknown-unknown
npm ci --silent --prefix checks/browser

PATH=$PWD/checks/browser/node_modules/.bin:$PATH
git ls-files -z '*.js' '*.ts' | xargs -0 eslint --config checks/browser/eslint.config.js
git ls-files -z bindings/web examples/browser checks/browser | grep -zE '\.(js|ts|css|html)$' |
    xargs -0 prettier --print-width 120 --check
npm test --silent --prefix checks/browser
