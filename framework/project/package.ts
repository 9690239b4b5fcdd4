import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as v from 'valibot';
import { decodeText } from '../os/index.js';
import { checkSettings, is, isRecord, messageOf, satisfying, SetupError } from '../text/index.js';

export interface PackageJson {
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

/** This folder, and then each one above it. */
export function foldersFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersFrom(dirname(folder))];
}

/** The nearest folder with a package.json, or else this one. */
export function packageFolder(from = process.cwd()): string {
  return foldersFrom(from).find((folder) => existsSync(join(folder, 'package.json'))) ?? from;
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
