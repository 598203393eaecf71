import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, Chart: "readonly", dagre: "readonly" } },
    rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" },
  },
  {
    files: ["sandstorm/**"],
    rules: {
      // Names and causes are the application's text, and must never be read as markup.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
