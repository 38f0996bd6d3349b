// For all JavaScript and TypeScript in the repository. checks/browser.sh runs it from the root.

import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, ...globals.node, client: "readonly", seen: "readonly" } } },
];
