// The ways out of the process. Whatever is printed, written or handed to a test runner passes through one of these.
import { types } from 'node:util';
import { asError, isError } from './errors.js';
import { masking, redact } from './masking.js';
import { terminalText } from './terminal.js';

// A failed assertion may hold a client, and through it sockets and the rest of the process.
const DEEPEST = 40;

/** Masked, and inert in a terminal and in GitHub's log. */
export function safeText(text: string): string {
  return terminalText(redact(text));
}

/** Tells the user what is going on. Standard output is left to the tests and to `kubeproof exec`'s command. */
export function progress(message: string): void {
  process.stderr.write(`kubeproof: ${safeText(message)}\n`);
}

interface Changes {
  text: (text: string) => string;
  key?: (key: string) => string;
  error?: (error: Error) => Error;
}

function copyWith(changes: Changes, value: unknown, copies = new Map<unknown, unknown>(), depth = 0): unknown {
  if (typeof value === 'string') return changes.text(value);
  if (typeof value !== 'object' || value === null || types.isDate(value) || types.isRegExp(value)) return value;
  if (Buffer.isBuffer(value))
    return redact(value.toString()) === value.toString() ? value : changes.text(String(value));
  if (ArrayBuffer.isView(value)) return value;
  if (changes.error && isError(value)) return changes.error(value);
  if (copies.has(value)) return copies.get(value);
  if (depth > DEEPEST) return '[too deep]';

  copies.set(value, '[circular]');
  const inner = (item: unknown) => copyWith(changes, item, copies, depth + 1);
  const { key = String } = changes;
  let copy: unknown;
  if (Array.isArray(value)) copy = value.map(inner);
  else if (types.isSet(value)) copy = new Set([...value].map(inner));
  else if (types.isMap(value)) copy = new Map([...value].map(([name, item]) => [inner(name), inner(item)]));
  else copy = Object.fromEntries(Object.entries(value).map(([name, item]) => [key(name), inner(item)]));
  copies.set(value, copy);
  return copy;
}

/**
 * A copy with secrets removed from every string value. Do this before encoding: once JSON, YAML or `inspect` has
 * escaped a secret, it no longer matches. Property names stay, or a password such as "title" would break a format.
 */
export function redactDeeply<T>(value: T): T {
  return copyWith({ text: redact }, value) as T;
}

/** The frames at its end name files, and runners read them to find the line that failed. */
function safeStack(stack: string, message: string): string {
  const messageEnd = Math.max(0, stack.indexOf(message) + message.length);
  const frames = stack.slice(messageEnd).split(/(?=\n\s+at .*:\d+:\d+\)?$)|(?<=:\d+:\d+\)?)(?=\n)/m);
  const rest = frames.map((part) => (/^\n\s+at .*$/.test(part) ? terminalText(part) : safeText(part)));
  return stack.includes(message) ? safeText(stack.slice(0, messageEnd)) + rest.join('') : safeText(stack);
}

/** In a compared value, a control character may be the very difference. */
const safeValue = (text: string): string =>
  terminalText(redact(text).replace(/[^\P{Cc}\n\t]/gu, (control) => JSON.stringify(control).slice(1, -1)));

function clean(original: Error, cleaned: Map<Error, Error>): Error {
  const known = cleaned.get(original);
  if (known) return known;
  const error = Object.isFrozen(original) ? Object.assign(new Error(), original, { name: original.name }) : original;
  cleaned.set(original, error);
  // A DOMException's message has no setter.
  const set = (name: string, value: unknown) =>
    Reflect.defineProperty(error, name, { value, writable: true, configurable: true });
  const { message, stack } = original;
  if (typeof stack === 'string') set('stack', safeStack(stack, String(message)));
  set('message', safeText(String(message)));

  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(original))) {
    if (['stack', 'message', 'name'].includes(name)) continue;
    let isChanged = error !== original && value !== undefined;
    const noting =
      <T>(change: (before: T) => T) =>
      (before: T): T => {
        const after = change(before);
        isChanged ||= after !== before;
        return after;
      };
    const text = noting(safeValue);
    const copy = copyWith({ text, key: text, error: noting((inner: Error) => clean(inner, cleaned)) }, value);
    if (isChanged) set(name, copy);
  }
  return error;
}

/**
 * Makes what was thrown safe for any runner to print: masked and inert in its message and stack, its causes, an
 * `AggregateError`'s errors, `actual` and `expected`, and every other property. It returns the same error, changed in
 * place, unless that is frozen or no error at all. Call it last, once no code is left to read the error.
 */
export function safeError(thrown: unknown): Error {
  return clean(asError(thrown), new Map());
}

// With no handler, Node is about to print the error and exit. A monitor changes nothing else about that.
masking.onFirstSecret = () =>
  void process.on('uncaughtExceptionMonitor', (error) => {
    if (process.listenerCount('uncaughtException') === 0 && isError(error)) safeError(error);
  });
