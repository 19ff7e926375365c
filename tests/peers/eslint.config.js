import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.recommended,
  // The type checker knows a browser's globals.
  { files: ["gateway/src/admin/console/**/*.js"], rules: { "no-undef": "off" } },
];
