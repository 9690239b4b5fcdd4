import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { loadConfig } from '#framework/launch/config';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

const BODY = "{\n  cluster: { kubernetes: '1.33.4', config: 'kind.yaml' },\n  setup: () => 'ran',\n};\n";
const ESM = `export default ${BODY}`;

describe('loadConfig', () => {
  const folderWith = useFolders();

  function makeProject(files) {
    const folder = folderWith({ 'package.json': '{"type":"module"}', ...files });
    mkdirSync(join(folder, 'node_modules'));
    symlinkSync(join(import.meta.dirname, '../../..'), join(folder, 'node_modules/kubeproof'));
    return folder;
  }

  const spellings = {
    TypeScript: {
      'kubeproof.config.ts': `import type { KubeproofConfig as C } from 'kubeproof/mocha';\nconst c: C = ${BODY}export default c;`,
    },
    'an ES module': { 'kubeproof.config.mjs': ESM },
    CommonJS: { 'package.json': '{}', 'kubeproof.config.js': `module.exports = ${BODY}` },
    'a BOM and CRLF': { 'kubeproof.config.js': `\uFEFF${ESM.replaceAll('\n', '\r\n')}` },
    'UTF-16': { 'kubeproof.config.ts': Buffer.from(`\uFEFF${ESM}`, 'utf16le') },
  };
  for (const [what, files] of Object.entries(spellings)) {
    it(`reads ${what}, from a folder below, with paths relative to the file`, async () => {
      const folder = makeProject({ ...files, 'test/a.js': '' });
      const { cluster, setup } = await loadConfig(join(folder, 'test'));
      expect(cluster).to.deep.equal({ kubernetes: '1.33.4', config: join(folder, 'kind.yaml') });
      expect(setup()).to.equal('ran');
    });
  }

  it('keeps the name of a bundled kind config', async () => {
    const folder = makeProject({ 'kubeproof.config.mjs': "export default { cluster: { config: 'ipv6' } };" });
    expect((await loadConfig(folder)).cluster).to.deep.equal({ config: 'ipv6' });
  });

  it('gives the config the same copy of kubeproof as the tests have', async () => {
    const folder = makeProject({
      'kubeproof.config.ts': "import { record } from 'kubeproof'; export default { setup: record };",
    });
    expect((await loadConfig(folder)).setup).to.equal((await import('kubeproof')).record);
  });

  it('does not look above its own package', async () => {
    const folder = makeProject({ 'kubeproof.config.js': ESM, 'inner/package.json': '{}' });
    expect(await loadConfig(join(folder, 'inner'))).to.deep.equal({});
  });

  const mistakes = {
    'export default { setUp() {} };': 'setUp is not known\n  fix: did you mean "setup"?',
    'export default { cluster: { kubernetes: 1.33 } };': 'kubernetes must be a string that is not empty, not 1.33',
    "export default { cluster: { context: 'a', fresh: true } };": 'both names an existing cluster',
    'export default () => ({});': 'must be an object',
    'export default {': 'cannot be loaded',
  };
  for (const [text, message] of Object.entries(mistakes)) {
    it(`refuses ${text}`, async () => {
      const error = await rejectionOf(loadConfig(makeProject({ 'kubeproof.config.ts': text })));
      expect(error.name).to.equal('SetupError');
      expect(error.message).to.include(message).and.include('kubeproof.config.ts');
    });
  }

  it('refuses to choose between two files', async () => {
    const folder = makeProject({ 'kubeproof.config.ts': ESM, 'kubeproof.config.js': ESM });
    expect((await rejectionOf(loadConfig(folder))).message).to.include('has both');
  });
});
