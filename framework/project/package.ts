import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import * as v from 'valibot';
import { decodeText, decodeWithoutLoss, foldersFrom, writeFileAtomically } from '../os/index.js';
import { checkSettings, is, isRecord, messageOf, satisfying, SetupError } from '../text/index.js';

export interface PackageJson {
  private?: boolean;
  version?: string;
  type?: string;
  packageManager?: string;
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

const table = v.optional(satisfying(isRecord, 'an object'));
const schema = v.pipe(
  satisfying(isRecord, 'an object'),
  v.looseObject({ packageManager: v.optional(is.text), scripts: table, dependencies: table, devDependencies: table }),
);

/** This folder and those above it in its repository. A stray package.json in the home folder is no monorepo's. */
export function foldersInRepo(folder: string): string[] {
  const isTop = existsSync(join(folder, '.git')) || [folder, homedir()].includes(dirname(folder));
  return isTop ? [folder] : [folder, ...foldersInRepo(dirname(folder))];
}

/** Empty if the folder has none. */
export function readPackage(folder: string): PackageJson {
  const path = join(folder, 'package.json');
  if (!existsSync(path)) return {};
  let content: unknown;
  try {
    content = JSON.parse(decodeText(readFileSync(path)));
  } catch (cause) {
    throw new SetupError(`${path} cannot be read: ${messageOf(cause)}`, 'correct the file', { cause });
  }
  checkSettings(path, content, schema, 'content');
  return content as PackageJson;
}

export function dependsOn({ dependencies, devDependencies }: PackageJson, name: string): boolean {
  return name in { ...dependencies, ...devDependencies };
}

export const lineEndOf = (bytes: Buffer): string => (bytes.includes('\r') ? '\r\n' : '\n');

/** Keeps the indentation, line ends and mode of the file that is there. */
export async function writePackage(folder: string, content: PackageJson): Promise<void> {
  const named = join(folder, 'package.json');
  if (!existsSync(named)) return writeFileAtomically(named, `${JSON.stringify(content, undefined, 2)}\n`);
  const path = realpathSync(named);
  const bytes = readFileSync(path);
  const old = decodeWithoutLoss(bytes, named);
  const indentation = /^[ \t]+(?=")/m.exec(old)?.[0] ?? 2;
  const text = JSON.stringify(content, undefined, indentation) + old.slice(old.trimEnd().length);
  await writeFileAtomically(path, text.replaceAll('\n', lineEndOf(bytes)), statSync(path).mode);
}

/** The folder of an installed package, as the code in `folder` would find it. */
export function findInstalled(folder: string, name: string): string | undefined {
  // Not every package exports its package.json, and the global folders that require() also tries are no project's.
  const inModules = foldersFrom(folder).map((above) => join(above, 'node_modules', name));
  const found = inModules.find((path) => existsSync(join(path, 'package.json')));
  return found && realpathSync(found);
}
