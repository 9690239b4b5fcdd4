import type { IncomingHttpHeaders } from 'node:http';
import * as v from 'valibot';
import { fields, is, mapOf, satisfying, type Schema } from '../text/index.js';
import type { Outgoing } from './transport.js';

/** One HTTP request to the API server. */
export interface ApiRequest {
  /** GET by default. */
  method?: string;
  /** From the server's root, such as `/api/v1/nodes`. */
  path: string;
  /** A list repeats its name, and `undefined` is left out. */
  query?: Record<string, string | number | boolean | readonly string[] | undefined>;
  /** Text and bytes go as they are; anything else as JSON. */
  body?: unknown;
  /** Of the body: `application/json` by default. */
  contentType?: string;
  /** The Accept header. */
  accept?: string;
  /** Added to ours, and winning over them. */
  headers?: Record<string, string>;
  /** The current scope's by default. */
  signal?: AbortSignal;
  /** For the whole answer: 60 s by default. `stream` has none. */
  timeout?: number;
}

const isQueryValue = (value: unknown): boolean =>
  value === undefined || [value].flat().every((one) => ['string', 'number', 'boolean'].includes(typeof one));

export const requestSchema: Schema = fields({
  method: v.optional(is.name),
  path: satisfying(
    (path) => typeof path === 'string' && path.startsWith('/'),
    "a path from the server's root, such as '/api/v1/nodes'",
  ),
  query: v.optional(mapOf(satisfying(isQueryValue, 'a string, a number, true, false or a list of strings'))),
  body: v.optional(v.unknown()),
  contentType: v.optional(is.name),
  accept: v.optional(is.name),
  headers: v.optional(mapOf(is.text)),
  signal: v.optional(is.signal),
  timeout: v.optional(is.duration),
});

export interface Answer {
  code: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

function pathWithQuery({ path, query = {} }: ApiRequest): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((one): [string, string] => [name, String(one)]),
  );
  return pairs.length > 0 ? `${path}${path.includes('?') ? '&' : '?'}${new URLSearchParams(pairs).toString()}` : path;
}

export function encodeRequest(request: ApiRequest, signal: AbortSignal): Outgoing {
  const { method = 'GET', accept = '*/*', contentType = 'application/json', body: given } = request;
  const isRaw = given === undefined || typeof given === 'string' || given instanceof Uint8Array;
  const body = isRaw ? given : JSON.stringify(given);
  const content = body === undefined ? {} : { 'Content-Type': contentType, 'Content-Length': Buffer.byteLength(body) };
  const headers = { Accept: accept, 'User-Agent': 'kubeproof', ...content, ...request.headers };
  return { method, path: pathWithQuery(request), headers, body, signal };
}
