import { readFileSync } from 'node:fs';
import { findMistake, isRecord, messageOf, SetupError, type Schema } from '../text/index.js';
import { hasErrorCode } from './files.js';

/** A kind of JSON file that kubeproof keeps. */
export interface StoredFormat {
  /** Such as `cluster record`. */
  name: string;
  /** The newest that this release writes. */
  version: number;
  /** Of a file in any version up to that one. */
  schema: Schema;
  /** What to do about a damaged one. */
  fix: string;
  parse?: (text: string) => unknown;
}

/** It is cut short, or another program's. */
export class DamagedFileError extends SetupError {}

/** A later release wrote it, so it must be neither read nor removed. */
export class NewerFormatError extends SetupError {}

/** The file's content, or undefined if there is no such file. */
export function readStoredFile<T>(path: string, format: StoredFormat): T | undefined {
  const { name, version, schema, fix, parse = JSON.parse } = format;
  let stored: unknown;
  try {
    stored = parse(readFileSync(path, 'utf8'));
  } catch (cause) {
    if (hasErrorCode(cause, 'ENOENT', 'ENOTDIR')) return undefined;
    // The parser's own message quotes the file, which may hold a Secret.
    if (cause instanceof SyntaxError) throw new DamagedFileError(`the ${name} ${path} is damaged: it is not JSON`, fix);
    throw new SetupError(`the ${name} ${path} cannot be read: ${messageOf(cause)}`, fix, { cause });
  }
  if (isRecord(stored) && typeof stored.version === 'number' && stored.version > version) {
    const problem = `the ${name} ${path} has version ${stored.version}, and this kubeproof reads up to version ${version}`;
    throw new NewerFormatError(problem, 'upgrade kubeproof');
  }
  const mistake = findMistake('content', stored, schema);
  if (mistake) throw new DamagedFileError(`the ${name} ${path} is damaged: its ${mistake.problem}`, fix);
  return stored as T;
}
