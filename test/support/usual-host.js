import { chmodSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packagePath, runProgram } from '#framework/os/index';

const RECORDER = packagePath('test/support/recording-docker.cjs');

/** A project, cache and home of their own for each test, on a host whose docker and kind only record their calls. */
export function useUsualHost() {
  const path = (...parts) => join(host.folder, ...parts);
  const host = {
    path,
    state: () => JSON.parse(readFileSync(path('state.json'), 'utf8')),
    set: (change) => writeFileSync(path('state.json'), JSON.stringify({ ...host.state(), ...change })),
    records: () => (existsSync(path('cache/clusters')) ? readdirSync(path('cache/clusters')) : []),
    calls(start = '') {
      const calls = readFileSync(path('calls'), 'utf8').split('\n').filter(Boolean);
      return calls.map((call) => JSON.parse(call)).filter(({ line }) => line.startsWith(start));
    },
    write(name, contents) {
      writeFileSync(path(name), contents);
      return path(name);
    },
    kubeproof(args, env = {}) {
      const inherited = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
      const own = {
        PATH: path('bin'),
        HOME: path('home'),
        DOCKER_HOST: `unix://${path('docker.sock')}`,
        KUBEPROOF_CACHE: path('cache'),
        RECORDING_FOLDER: host.folder,
      };
      const options = { cwd: host.folder, env: { ...inherited, ...own, ...env }, check: false };
      return runProgram(process.execPath, [packagePath('dist/framework/cli/main.js'), ...args], options);
    },
  };

  beforeEach(() => {
    host.folder = realpathSync(mkdtempSync(join(tmpdir(), 'usual host ')));
    for (const folder of ['bin', 'home']) mkdirSync(path(folder));
    host.write('package.json', '{}');
    host.write('calls', '');
    host.write('state.json', JSON.stringify({ images: [], clusters: [], nodeState: 'running', startedAt: 'noon' }));
    symlinkSync(process.execPath, path('bin/node'));
    for (const name of ['docker', 'kind', 'kubectl', 'helm']) {
      chmodSync(host.write(`bin/${name}`, `#!/usr/bin/env node\nrequire(${JSON.stringify(RECORDER)});\n`), 0o755);
    }
  });
  afterEach(() => rmSync(host.folder, { recursive: true }));
  return host;
}
