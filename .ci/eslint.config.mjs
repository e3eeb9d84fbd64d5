import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  // These become one script in the page, and use each other's names.
  { files: ['examples/tools/timeline/player/*.js'], rules: { 'no-undef': 'off', 'no-unused-vars': 'off' } },
  // The browser runs it as the body of a function.
  { files: ['examples/tools/timeline/tests/player/agrees.js'], languageOptions: { sourceType: 'commonjs', globals: { player: 'readonly' } } },
  // The student is to use them.
  { files: ['examples/lab/starter-node/*'], rules: { 'no-unused-vars': 'off' } },
];
