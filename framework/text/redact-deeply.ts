import { redact } from './masking.js';

/**
 * A copy with secrets removed from every string value. Do this before encoding: once JSON, YAML or `inspect` has
 * escaped a secret, it no longer matches. Property names stay, or a password such as "title" would break a format.
 */
export function redactDeeply<T>(value: T): T {
  return copy(value, []) as T;
}

function copy(value: unknown, ancestors: unknown[]): unknown {
  if (typeof value === 'string') return redact(value);
  if (typeof value !== 'object' || value === null || value instanceof Date || value instanceof RegExp) return value;
  if (ancestors.includes(value)) return '[circular]';
  if (Buffer.isBuffer(value)) return redact(value.toString()) === value.toString() ? value : redact(value.toString());

  const inner = (item: unknown) => copy(item, [...ancestors, value]);
  if (Array.isArray(value)) return value.map(inner);
  if (value instanceof Set) return new Set([...value].map(inner));
  if (value instanceof Map) return new Map([...value].map(([key, item]) => [inner(key), inner(item)]));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)]));
}
