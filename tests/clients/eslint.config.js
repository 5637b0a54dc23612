// Run from the repository's root, which the patterns below start from.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["assets/**"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { ignores: ["assets/**"], languageOptions: { globals: globals.nodeBuiltin } },
];
