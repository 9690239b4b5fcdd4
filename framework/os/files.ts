import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isError, SetupError } from '../text/index.js';

/** A reader, or a crash, sees the old file or the new one, never half of either. */
export async function writeFileAtomically(path: string, text: string, mode = 0o644): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const draft = `${path}.${randomUUID()}.tmp`;
  await writeFile(draft, text, { mode });
  await rename(draft, path);
}

/** Text as editors and Windows shells save it: UTF-8 or UTF-16, with or without a BOM, with any line ending. */
export function decodeText(bytes: Uint8Array): string {
  const [first, second] = bytes;
  const littleEndian = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const bigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  const encoding = littleEndian ? 'utf-16le' : bigEndian ? 'utf-16be' : 'utf-8';
  return new TextDecoder(encoding).decode(bytes).replace(/\r\r\n|\r\n?/g, '\n');
}

/** As `decodeText`, for text that is passed on or written back, and so must keep every letter. */
export function decodeWithoutLoss(bytes: Uint8Array, path: string): string {
  const text = decodeText(bytes);
  const lost = text.indexOf('\uFFFD');
  if (lost < 0 || isUtf8(bytes)) return text;
  const line = text.slice(0, lost).split('\n').length;
  throw new SetupError(`${path}:${line}: this line is not UTF-8`, 'save the file as UTF-8');
}

export async function readText(path: string): Promise<string> {
  return decodeText(await readFile(path));
}

/** None if there is no such folder. */
/** Node's own, from before a kept setup starts to note the folders that its code lists. */
export const readFolderUnnoted = readdirSync;

export const namesIn = (folder: string): string[] => (existsSync(folder) ? readFolderUnnoted(folder) : []);

export function hasErrorCode(error: unknown, ...codes: string[]): boolean {
  return isError(error) && 'code' in error && codes.includes(String(error.code));
}
