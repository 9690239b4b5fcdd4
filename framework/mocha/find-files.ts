// A program, since mocha exits over an argument that it refuses. It takes the folder in which mocha is installed, where
// to look if no file is named, and mocha's arguments. It prints whether any file is named, and those that would run.
import { createRequire } from 'node:module';
import { join } from 'node:path';

interface Options {
  _: unknown[];
  [name: string]: unknown;
}

const [home = '', fallback, ...args] = process.argv.slice(2);
const require = createRequire(join(home, 'package.json'));

/** These files end in .js before mocha 12, and in .cjs from then on. */
function load<T>(name: string): T {
  const isOld = parseInt((require('./package.json') as { version: string }).version) < 12;
  return require(`./lib/cli/${name}.${isOld ? 'js' : 'cjs'}`) as T;
}

// Mocha ignores a flag that it does not know, so a misspelt --context would pass on another cluster.
const { types, aliases } = load<Record<'types' | 'aliases', Record<string, string[]>>>('run-option-metadata');
const known = [...Object.values(types), ...Object.values(aliases)].flat();
const nodeFlags = load<{ isNodeFlag(name: string): boolean }>('node-flags');
for (const arg of args) {
  const name = /^--([^=]+)/.exec(arg)?.[1]?.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  if (!name || known.includes(name) || known.includes(name.replace(/^no-/, '')) || nodeFlags.isNodeFlag(name)) continue;
  console.error(`neither it nor kubeproof has the flag --${name}`);
  process.exit(1);
}

const options = load<{ loadOptions(args: string[]): Options }>('options').loadOptions(args);
const named = options._.map(String).filter((name) => name !== 'inspect');
const listOf = (name: string): string[] => [options[name] ?? []].flat().map(String);

// It exits when it finds none, unless it has a `file`.
const found = load<(options: object) => string[] | { files: string[] }>('collect-files')({
  spec: named.length > 0 ? named : [fallback || './test'],
  extension: listOf('extension').flatMap((list) => list.split(/ *, */)),
  ignore: listOf('ignore'),
  recursive: options.recursive,
  file: [process.execPath],
});
const answer = [named.length > 0, (Array.isArray(found) ? found : found.files).slice(1)];
// A config file may have left something open.
process.stdout.write(`\n${JSON.stringify(answer, undefined, 2)}\n`, () => process.exit(0));
