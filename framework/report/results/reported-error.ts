import { isAbsolute, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { diffLines } from 'diff';
import { packagePath } from '../../os/index.js';
import { isRecord, redact, redactDeeply } from '../../text/index.js';
import type { ReportedError } from './model.js';

const longestText = 100_000;

export function toReportedError(thrown: unknown): ReportedError {
  const error: Partial<Error> = typeof thrown === 'object' && thrown !== null ? thrown : { message: String(thrown) };
  const message = String(error.message ?? inspect(redactDeeply(thrown)));
  const frames = framesOf(error);
  return {
    name: String(error.name ?? 'Error'),
    message: shorten(redact(message + causesOf(error, message))),
    stack: error.name === 'SetupError' ? undefined : frames.join('\n') || undefined,
    diff: diffOf(error),
    location: frames.map(locationOf).find(Boolean),
  };
}

function shorten(text: string): string {
  return text.length > longestText ? `${text.slice(0, longestText)}\n(cut after ${longestText} characters)` : text;
}

function framesOf({ stack = '', message = '' }: Partial<Error>): string[] {
  // The message may quote a pod's own stack trace, which is not where the test failed.
  const lines = String(stack).replace(message, '').split('\n');
  const frames = lines.filter(
    (line) => /^\s+at .*:\d+\)?$/.test(line) && !/[( ]node:|node_modules\/@?vitest\//.test(line),
  );
  const users = frames.filter((frame) => !frame.includes(packagePath('dist/framework')));
  const here = `${pathToFileURL(process.cwd()).href}/`;
  return (users.length > 0 ? users : frames).map((frame) =>
    frame.trim().replace(here, '').replace(`${process.cwd()}/`, ''),
  );
}

function causesOf(error: Partial<Error>, shown: string, depth = 0): string {
  const causes: unknown[] = [
    error.cause,
    ...('errors' in error && Array.isArray(error.errors) ? (error.errors as unknown[]) : []),
  ];
  if (depth === 3) return '';
  return causes
    .filter((cause): cause is Error => isRecord(cause) && typeof cause.message === 'string')
    .map(
      (cause) =>
        (shown.includes(cause.message) ? '' : `\ncaused by ${cause.name ?? 'Error'}: ${cause.message}`) +
        causesOf(cause, shown, depth + 1),
    )
    .join('');
}

function locationOf(frame: string): ReportedError['location'] {
  const [, place = '', line] = /(?:\(|^at (?:async )?)([^()]+):(\d+):\d+\)?$/.exec(frame) ?? [];
  const path = place.startsWith('file:///') ? fileURLToPath(place) : place;
  const file = isAbsolute(path) ? relative(process.cwd(), path) : path;
  const isLibrary =
    file.includes('node_modules') || file.startsWith(relative(process.cwd(), packagePath('dist/framework')));
  return line && !isLibrary ? { file, line: Number(line) } : undefined;
}

function comparable(value: unknown): string {
  if (typeof value === 'string') return redact(value);
  // The second pass is for keys, which `redactDeeply` leaves alone.
  return redact(inspect(redactDeeply(value), { depth: 12, sorted: true, compact: false }));
}

function diffOf(error: object): string | undefined {
  if (!('actual' in error && 'expected' in error) || ('showDiff' in error && error.showDiff === false))
    return undefined;
  // node:assert puts a diff of its own in the message.
  if ('generatedMessage' in error && error.generatedMessage) return undefined;
  if (error.expected === undefined || typeof error.actual !== typeof error.expected) return undefined;

  const parts = diffLines(`${comparable(error.actual)}\n`, `${comparable(error.expected)}\n`, { timeout: 1000 }) ?? [];
  if (parts.length < 2) return undefined;
  const lines = parts.map(({ value, added, removed }) =>
    value.replace(/^(?=.*\n)/gm, added ? '+ ' : removed ? '- ' : '  '),
  );
  return shorten(`- actual  + expected\n${lines.join('').trimEnd()}`);
}
