import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import importX, { createNodeResolver } from 'eslint-plugin-import-x';
import globals from 'globals';
import tseslint from 'typescript-eslint';

// A folder imports only from those before it, and only through their index.
const layers = `text scope os retry api objects watch history wait manifests pods nodes cleanup cluster host kind launch
  faults races report harness mocha vitest chai project matrix cli`.split(/\s+/);
const adapters = ['mocha', 'vitest', 'chai'];

function layerRule(layer, index) {
  const into = (folders) => `^(\\.\\./)+(${folders.join('|')})/`;
  const patterns = [
    { regex: '^kubeproof(/|$)', message: 'Inside the framework, import by relative path.' },
    {
      regex: into([...layers.slice(index + 1), ...adapters]),
      message: `${layer}/ imports only from the layers above it.`,
    },
    { regex: `${into(layers)}(?!index\\.js$)`, message: "Import through that folder's index.ts." },
    {
      regex: `^(${adapters.filter((name) => name !== layer).join('|')})(/|$)`,
      message: 'Only its adapter imports a runner or chai.',
    },
  ];
  return { files: [`framework/${layer}/**/*.ts`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

const needsOption = (call, option) => ({
  selector: `CallExpression[${call}]:not(:has(Property[key.name='${option}']))`,
  message: `Give it a ${option}, so that its failure says what was expected.`,
});

export default defineConfig(
  { ignores: ['**/dist/', '**/artifacts/'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error' } },
  { files: ['test/**', 'examples/**', 'scripts/{bench,soak}/**'], languageOptions: { globals: globals.mocha } },
  {
    files: ['test/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: "CallExpression[callee.name='it'] CallExpression[callee.name='it']",
          message: 'Mocha never runs a test that is declared inside another.',
        },
      ],
    },
  },
  { files: ['examples/runners/jest-commonjs/**'], languageOptions: { globals: globals.jest } },
  // Playwright reads a fixture's needs from this pattern.
  { files: ['examples/runners/playwright/**'], rules: { 'no-empty-pattern': 'off' } },
  { files: ['**/*.{ts,mts,cts}'], extends: [tseslint.configs.recommended] },
  {
    files: ['{framework,suites,images}/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'import-x': importX },
    settings: {
      'import-x/extensions': ['.ts'],
      'import-x/resolver-next': [createNodeResolver({ extensionAlias: { '.js': ['.ts', '.js'] } })],
    },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
      // Only `arguments` tells a value that is undefined from one that was left out, and shows one too many.
      'prefer-rest-params': 'off',
    },
  },
  layers.map(layerRule),
  {
    files: ['suites/**/*.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: 'framework/', message: "Suites use the public entry points, such as 'kubeproof'." }] },
      ],
      // Without these, a failure shows the check's compiled source, and at worst says only that it returned false.
      'no-restricted-syntax': [
        'error',
        needsOption(`callee.name='waitUntil'`, 'description'),
        needsOption(
          `callee.property.name=/^(until|eventually|always|never|holdsFor|inOrder)$/][callee.object.name!='retry'`,
          'description',
        ),
        needsOption(`callee.object.name='retry'`, 'title'),
      ],
    },
  },
);
