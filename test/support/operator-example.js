// A copy of examples/operator on this checkout's build, for the controls and the benchmarks. Only Pepr is installed, once.
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { runInstaller } from '#framework/host/offline/packages';
import { cachePath, packagePath, withLock } from '#framework/os/index';
import { makeProject } from './runners.js';

const example = packagePath('examples/operator');
export const sourceOf = (file) => readFileSync(join(example, file), 'utf8');

async function installPepr() {
  const version = JSON.parse(sourceOf('package.json')).dependencies.pepr;
  const folder = cachePath('examples', `pepr-${version.replace(/^\D+/, '')}`);
  mkdirSync(folder, { recursive: true });
  await withLock(`${folder}.lock`, {}, async () => {
    // npm writes this last.
    if (existsSync(join(folder, 'package-lock.json'))) return;
    const flags = ['--prefix', folder, '--ignore-scripts', '--legacy-peer-deps', '--no-audit', '--no-fund'];
    await runInstaller('npm', ['install', ...flags, `pepr@${version}`]);
  });
  return join(folder, 'node_modules/pepr');
}

/** The changed files, from a list of `[file, text, replacement]`. A text that is not there exactly once is an error. */
export function applyEdits(edits) {
  const files = {};
  for (const [file, text, replacement] of edits) {
    const parts = (files[file] ?? sourceOf(file)).split(text);
    if (parts.length !== 2) throw new Error(`examples/operator/${file} should have this exactly once:\n${text}`);
    files[file] = parts.join(replacement);
  }
  return files;
}

/** Resolves with its folder, which is removed when this process exits. */
export async function copyOperatorExample(edits = []) {
  const folder = makeProject({});
  cpSync(example, folder, {
    recursive: true,
    filter: (path) => !/\/operator\/(node_modules|build|artifacts)$/.test(path),
  });
  for (const [file, text] of Object.entries(applyEdits(edits))) writeFileSync(join(folder, file), text);
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(await installPepr(), join(folder, 'node_modules/pepr'));
  return folder;
}

/** The command that such a copy has installed. Its tests must load the same copy of kubeproof. */
export const commandIn = (folder) => join(folder, '../node_modules/kubeproof/dist/framework/cli/main.js');

/** Runs that command in the copy, on this checkout's cluster. */
export function kubeproofIn(folder, args, env = {}) {
  const borrowed = { CI: '', KUBEPROOF_PROJECT: process.env.KUBEPROOF_PROJECT ?? packagePath(), ...env };
  return execa(process.execPath, [commandIn(folder), ...args], { cwd: folder, all: true, env: borrowed });
}
