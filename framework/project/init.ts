// `kubeproof init`. Everything is read and checked first, then the files are written, and the install comes last, so that
// a refusal changes nothing and a failed install leaves only the install to do. Each step adds what is missing.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { findOnPath } from '../host/index.js';
import { configIn, runInForeground } from '../launch/index.js';
import { decodeText } from '../os/index.js';
import { SetupError, terminalText } from '../text/index.js';
import { dependsOn, findInstalled, foldersInRepo, lineEndOf } from './package.js';
import { type PackageJson, readPackage, writePackage } from './package.js';
import { INSTALL_ENV, ownSource, type PackageManager, packageManagerOf } from './package-manager.js';
import { checkVersion, type Runner, runnerConfigOf, RUNNERS, runnersOf, TEST_FOLDER } from './runner.js';
import { type Choices, firstTest, packagesFor, projectConfig, runnerConfig, TEST_FILE, tsconfig } from './templates.js';

export interface InitFlags {
  runner?: Runner;
  typescript?: boolean;
  install: boolean;
}

const SCRIPT = 'kubeproof test';
const NPM_PLACEHOLDER = 'echo "Error: no test specified" && exit 1';

const say = (line: string): void => console.log(terminalText(line));
const bytesOf = (path: string): Buffer => (existsSync(path) ? readFileSync(path) : Buffer.alloc(0));
const textOf = (path: string): string => decodeText(bytesOf(path));

/** An empty folder is a new package. Any other belongs to the nearest one in its repository, if there is one. */
function chooseFolder(): string {
  const here = process.cwd();
  if (readdirSync(here).every((name) => name.startsWith('.'))) return here;
  return foldersInRepo(here).find((folder) => existsSync(join(folder, 'package.json'))) ?? here;
}

/** With `type`, the .js files that are there already would become ES modules. */
function newPackage(folder: string): PackageJson {
  const mayHaveScripts = readdirSync(folder, { withFileTypes: true }).some((entry) =>
    entry.isFile() ? entry.name.endsWith('.js') : entry.name !== '.git',
  );
  return mayHaveScripts ? { private: true } : { private: true, type: 'module' };
}

function testsIn(folder: string): string[] {
  const path = join(folder, TEST_FOLDER);
  if (!existsSync(path)) return [];
  if (!statSync(path).isDirectory()) throw new SetupError(`${path} is not a folder`, 'move that file away');
  return readdirSync(path, { recursive: true, encoding: 'utf8' }).filter((name) => TEST_FILE.test(name));
}

function choose(folder: string, manifest: PackageJson, tests: string[], flags: InitFlags): Choices {
  const runner = flags.runner ?? (runnersOf(folder).join() === 'mocha' ? 'mocha' : 'vitest');
  const rival = RUNNERS.map((other) => other !== runner && runnerConfigOf(folder, other)).find(Boolean);
  if (rival) {
    throw new SetupError(`${rival} is there already`, `to change to ${runner}, move ${TEST_FOLDER}/ away first`);
  }
  const isTyped = runnerConfigOf(folder, runner)
    ? existsSync(join(folder, TEST_FOLDER, 'tsconfig.json'))
    : existsSync(join(folder, 'tsconfig.json')) ||
      dependsOn(manifest, 'typescript') ||
      tests.some((name) => name.endsWith('ts'));
  return { runner, typescript: flags.typescript ?? isTyped, isModule: manifest.type === 'module' };
}

/** Returns the name of the script that runs the tests, unless every name for it is taken. */
function addScript(manifest: PackageJson): string | undefined {
  const { scripts = {} } = manifest;
  const existing = Object.keys(scripts).find((name) => String(scripts[name]).includes(SCRIPT));
  const free = ['test', 'test:cluster'].find((name) => [undefined, NPM_PLACEHOLDER].includes(scripts[name]));
  if (!existing && free) manifest.scripts = { ...scripts, [free]: SCRIPT };
  return existing ?? free;
}

/** Returns those that it added. What a monorepo's root has is not added again, since two copies would disagree. */
function addPackages(folder: string, manifest: PackageJson, wanted: Record<string, string>): string[] {
  const above = foldersInRepo(folder).slice(1).map(readPackage);
  const isThere = (name: string): boolean =>
    dependsOn(manifest, name) || (above.some((root) => dependsOn(root, name)) && !!findInstalled(folder, name));
  const added = Object.entries(wanted).filter(([name]) => !isThere(name));
  const all = [...Object.entries(manifest.devDependencies ?? {}), ...added];
  if (added.length > 0) manifest.devDependencies = Object.fromEntries(all.sort(([a], [b]) => a.localeCompare(b, 'en')));
  return added.map(([name]) => name);
}

/** Many a controller keeps its manifests in a folder of that name. */
function hasOwnArtifacts(folder: string): boolean {
  const path = join(folder, 'artifacts');
  if (!existsSync(path) || existsSync(join(path, 'results.json'))) return false;
  return !statSync(path).isDirectory() || readdirSync(path).length > 0;
}

async function appendLines(path: string, lines: string[]): Promise<void> {
  const bytes = bytesOf(path);
  const ended = (text: string): Buffer => Buffer.from(text.replaceAll('\n', lineEndOf(bytes)));
  const addition = `${lines.join('\n')}\n`;
  const appended = Buffer.concat([
    bytes,
    ended(bytes.length === 0 || bytes.at(-1) === 0x0a ? addition : `\n${addition}`),
  ]);
  // The old bytes stay, unless the new lines cannot be read after them, as after UTF-16.
  const isReadable = decodeText(appended).endsWith(addition);
  await writeFile(path, isReadable ? appended : ended(decodeText(bytes).replace(/\n?$/, '\n') + addition));
}

/** Returns those that it added. */
async function addIgnoreEntries(folder: string): Promise<string[]> {
  const [own = '', ...above] = foldersInRepo(folder).map((each) => textOf(join(each, '.gitignore')));
  const has = (text: string, start: string, name: string): boolean =>
    new RegExp(`^(${start}|\\*\\*/)${name}(/\\*{0,2})? *$`, 'm').test(text);
  const isMissing = (name: string): boolean => !has(own, '/?', name) && !above.some((text) => has(text, '', name));
  const isTaken = isMissing('artifacts') && hasOwnArtifacts(folder);
  if (isTaken)
    say('  artifacts/ has files of yours, so it is not ignored; give the reports another folder with --artifacts');
  const missing = ['node_modules', ...(isTaken ? [] : ['artifacts'])].filter(isMissing).map((name) => `/${name}/`);
  if (missing.length > 0) await appendLines(join(folder, '.gitignore'), missing);
  return missing;
}

async function install(folder: string, { name, install: args }: PackageManager): Promise<void> {
  const fix = `the files are in place, so only \`${name} install\` is left to run in ${folder}`;
  if (!findOnPath(name)) throw new SetupError(`this project uses ${name}, which is not on PATH`, fix);
  say(`Installing with ${name}`);
  const status = await runInForeground(name, args, INSTALL_ENV, folder);
  if (status !== 0) throw new SetupError(`\`${name} install\` exited ${status}`, fix);
  if (foldersInRepo(folder).some((each) => existsSync(join(each, '.pnp.cjs')))) {
    const problem = "kubeproof hands its files to Docker and kind, which cannot read Plug'n'Play's archives";
    throw new SetupError(problem, 'run `yarn config set nodeLinker node-modules`, and then `yarn install`');
  }
}

/** What the files that were there already need from their owner. */
function adviceOn(folder: string, { runner, typescript }: Choices): string[] {
  if (!typescript) return [];
  const mocharc = runner === 'mocha' && runnerConfigOf(folder, runner);
  const ownConfig = textOf(join(folder, 'tsconfig.json'));
  return [
    ...(mocharc && !/\b(import|require|loader|node-option)\b/.test(textOf(mocharc))
      ? [`To load TypeScript, add "import": "tsx" to ${relative(folder, mocharc)}.`]
      : []),
    ...(ownConfig && !new RegExp(`^(?!\\s*/[/*]).*"(include|files|${TEST_FOLDER})"`, 'm').test(ownConfig)
      ? [`Your tsconfig.json may take in every file. If so, exclude "${TEST_FOLDER}" and "kubeproof.config.*" there.`]
      : []),
  ];
}

export async function initProject(flags: InitFlags): Promise<void> {
  const folder = chooseFolder();
  const isNew = !existsSync(join(folder, 'package.json'));
  const manifest: PackageJson = isNew ? newPackage(folder) : readPackage(folder);
  const [before, tests, manager] = [JSON.stringify(manifest), testsIn(folder), packageManagerOf(folder)];
  const choices = choose(folder, manifest, tests, flags);
  const wanted = { kubeproof: ownSource(folder), ...packagesFor(choices) };
  const hadScripts = manifest.scripts;
  const script = addScript(manifest);
  const added = addPackages(folder, manifest, wanted);
  if (!added.includes(choices.runner)) checkVersion(folder, choices.runner);
  const files = [
    ...(configIn(folder) ? [] : [projectConfig(choices)]),
    ...(runnerConfigOf(folder, choices.runner) ? [] : [runnerConfig(choices)]),
    ...(choices.typescript ? [tsconfig()] : []),
    ...(tests.length > 0 ? [] : [firstTest(choices)]),
  ].filter(([name]) => !existsSync(join(folder, name)));

  say(`Setting up ${folder} for ${choices.runner} and ${choices.typescript ? 'TypeScript' : 'JavaScript'}`);
  if (JSON.stringify(manifest) !== before) await writePackage(folder, manifest);
  if (isNew) say('  created package.json');
  if (manifest.scripts !== hadScripts) say(`  added the script "${script}" to package.json`);
  if (added.length > 0) say(`  added ${added.join(', ')} to its devDependencies`);
  for (const [name, text] of files) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), text, { flag: 'wx' });
    say(`  created ${name}`);
  }
  const ignored = await addIgnoreEntries(folder);
  if (ignored.length > 0) say(`  added ${ignored.join(' and ')} to .gitignore`);
  if (JSON.stringify(manifest) === before && files.length + ignored.length === 0) say('  every file is there already');
  adviceOn(folder, choices).forEach(say);

  const needsInstall = added.length > 0 || Object.keys(wanted).some((name) => !findInstalled(folder, name));
  if (needsInstall && flags.install) await install(folder, manager);
  const steps = [...(needsInstall && !flags.install ? [`${manager.name} install`] : []), `${manager.exec} ${SCRIPT}`];
  const where = folder === process.cwd() ? '' : `, in ${folder}`;
  say(`\nNext${where}, run:\n${steps.map((step) => `  ${step}`).join('\n')}`);
}
