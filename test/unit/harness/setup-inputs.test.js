import { createReadStream, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { expect } from 'chai';
import { retry } from 'kubeproof';
import { keptSetupFolder } from '#framework/harness/kept-setup';
import { comparable, SetupInputs } from '#framework/harness/setup-inputs';
import { loadConfig } from '#framework/launch/index';
import { readManifests } from '#framework/manifests/index';
import { startProcess } from '#framework/os/index';
import { currentScope } from '#framework/scope/index';
import { printedIn } from '../../support/in-folder.js';
import { useFolders } from '../../support/temporary-folder.js';

describe('whether a kept setup is stale', () => {
  const makeFolder = useFolders();
  let scope;
  beforeEach(() => (scope = currentScope().child('setup')));
  afterEach(() => scope.close());

  async function after(setup) {
    const inputs = new SetupInputs(scope);
    await scope.run(async () => setup()).finally(() => inputs.finish());
    return (env) => inputs.whyStale(comparable({ ...process.env, ...env }));
  }

  it('follows the config file, what that imports in any way, and what it reads', async () => {
    const files = {
      'kubeproof.config.ts': "import './typed.ts'; import './module.mjs'; export default {};",
      'typed.ts': '',
      'module.mjs': "import './deeper.mjs'; import './old.cjs'; import './data.json' with { type: 'json' };",
      'deeper.mjs': '',
      'old.cjs': '',
      'data.json': '{}',
      'values.txt': '',
      'settings.env': '',
      'dump.sql': '',
    };
    const folder = makeFolder({ ...files, 'package.json': '{}', scratch: '' });
    const whyStale = await after(async () => {
      await loadConfig(folder);
      for (const name of ['values.txt', 'scratch']) readFileSync(join(folder, name));
      rmSync(join(folder, 'scratch'));
      process.loadEnvFile(join(folder, 'settings.env'));
      await textOf(createReadStream(join(folder, 'dump.sql')));
    });
    for (const [name, text] of Object.entries(files)) {
      expect(await whyStale()).to.equal(undefined);
      writeFileSync(join(folder, name), '// changed');
      expect(await whyStale()).to.match(new RegExp(`/${name} has changed$`));
      writeFileSync(join(folder, name), text);
    }
  });

  it('follows the names in the folders that it lists, and not what is in those files', async () => {
    const names = ['flat/a.yaml', 'flat/below/a.yaml', 'deep/below/a.yaml', 'deep/artifacts/a.json', 'applied/a.yaml'];
    const manifest = '{ apiVersion: v1, kind: ConfigMap, metadata: { name: a } }';
    const folder = makeFolder(Object.fromEntries(names.map((name) => [name, manifest])));
    const check = async () => {
      const whyStale = await after(async () => {
        readdirSync('flat');
        readdirSync('deep/artifacts');
        await readdir('deep', { recursive: true });
        await readManifests('applied', {});
      });
      const harmless = ['flat/a.yaml', 'flat/a.yaml~', 'flat/below/b.yaml', 'deep/artifacts/b.json', 'applied/README'];
      for (const name of harmless) writeFileSync(name, 'changed');
      for (const name of ['flat/b.yaml', 'deep/below/b.yaml']) {
        expect(await whyStale()).to.equal(undefined);
        writeFileSync(name, '');
        expect(await whyStale()).to.equal(`${name} has changed`);
        rmSync(name);
      }
    };
    await printedIn(folder, check, { KUBEPROOF_ARTIFACTS: join(folder, 'deep/artifacts') });
  });

  it('follows a config file that is added or renamed, as the same setup', () =>
    printedIn(makeFolder({ 'package.json': '{}' }), async () => {
      const whyStale = await after(() => {});
      writeFileSync('kubeproof.config.js', '');
      expect(await whyStale()).to.equal('kubeproof.config.js has changed');
      const folder = keptSetupFolder('server');
      renameSync('kubeproof.config.js', 'kubeproof.config.ts');
      expect(keptSetupFolder('server')).to.equal(folder);
    }));

  it('follows the environment, but for what differs from one shell to the next', async () => {
    const whyStale = await after(() => {});
    expect(await whyStale({ SHLVL: '9', npm_lifecycle_event: 'npx', KUBEPROOF_SEED: '1' })).to.equal(undefined);
    expect(await whyStale({ TERM: 'a', TERM_SESSION_ID: 'b', SSH_TTY: 'c' })).to.equal(undefined);
    for (const name of ['OPERATOR', 'TERMINATION_GRACE', 'SSH_PRIVATE_KEY'])
      expect(await whyStale({ [name]: 'other' })).to.equal(`the variable ${name} has changed`);
  });

  it('is stale once a host process has exited', async () => {
    let sleeper;
    const whyStale = await after(async () => (sleeper = await startProcess(['sleep', '60'], { cwd: makeFolder() })));
    expect(await whyStale()).to.equal(undefined);
    process.kill(sleeper.pid);
    await retry.untilSuccess(async () => expect(await whyStale()).to.include('sleep 60 was ended by SIGTERM'));
  });
});
