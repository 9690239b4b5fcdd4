// What a request is, read from its method and URL by the API server's own rules, and which requests a match picks.
import { types } from 'node:util';
import * as v from 'valibot';
import {
  ArgumentError,
  fields,
  is,
  matching,
  optionalKeys,
  satisfying,
  type Schema,
  wholeNumber,
} from '../text/index.js';
import type { ControllerRequest, Method, RequestMatch, Verb } from './types.js';

/** A request as the proxy fills it in. */
export type LoggedRequest = { -readonly [Key in keyof ControllerRequest]: ControllerRequest[Key] };

const VERBS: Record<Method, Verb[]> = {
  GET: ['get', 'list', 'watch'],
  POST: ['create'],
  PUT: ['update'],
  PATCH: ['patch'],
  DELETE: ['delete', 'deletecollection'],
};
const VERB_NAMES: string[] = [...Object.values(VERBS).flat(), ...Object.keys(VERBS)];
const REVIEW_GROUPS = ['authentication.k8s.io', 'authorization.k8s.io'];
const CHATTER = ['events.', 'events.events.k8s.io', 'leases.coordination.k8s.io'];

function unescaped(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function titleOf({ method, verb, resource, name, generateName, path }: LoggedRequest): string {
  const [plural, subresource] = resource.split('/');
  const object = [plural, name ?? (generateName && `${generateName}*`), subresource].filter(Boolean).join('/');
  return `${verb === 'watch' || verb === 'list' ? verb : method} of ${object || path}`;
}

/** The `id` is 0 until it is logged. */
export function readRequest(method: string, path: string, query: URLSearchParams, isUpgrade: boolean): LoggedRequest {
  const [root, ...parts] = path.split('/').filter(Boolean).map(unescaped);
  const group = root === 'apis' ? (parts.shift() ?? '') : '';
  const rest = root === 'api' || root === 'apis' ? parts.slice(1) : [];
  const isOldWatch = rest[0] === 'watch' && rest.shift() !== undefined;
  const namespace = rest[0] === 'namespaces' ? rest[1] : undefined;
  const isInNamespace = namespace && rest[2] && rest[2] !== 'status' && rest[2] !== 'finalize';
  const [plural = '', named, subresource] = isInNamespace ? rest.slice(2) : rest;
  const resource = subresource ? `${plural}/${subresource}` : plural;

  let verb = VERBS[method as Method]?.[0] ?? 'get';
  let name = named;
  if (plural && !named && verb === 'delete') verb = 'deletecollection';
  if (plural && !named && verb === 'get') {
    verb = /^(0|false)$/i.test(query.get('watch') ?? '0') ? 'list' : 'watch';
    name = /(?:^|,)metadata\.name==?([^,]+)/.exec(query.get('fieldSelector') ?? '')?.[1];
  }
  if (isOldWatch) verb = 'watch';

  const changesNothing =
    isUpgrade || query.has('dryRun') || REVIEW_GROUPS.includes(group) || resource === 'serviceaccounts/token';
  const isWrite = !VERBS.GET.includes(verb) && !changesNothing;
  const request = { id: 0, time: Date.now(), title: '', method, path, verb, isWrite, group, resource, namespace, name };
  request.title = titleOf(request);
  return request;
}

/** Leases and events, which every controller writes all the time. */
export const isChatter = ({ resource, group }: ControllerRequest): boolean => CHATTER.includes(`${resource}.${group}`);

function isResource(wanted: string, { resource, group }: ControllerRequest): boolean {
  return wanted === resource || wanted === resource.replace(/^[^/]+/, (plural) => `${plural}.${group}`);
}

function isName(wanted: string | RegExp, name: string | undefined): boolean {
  return name !== undefined && (typeof wanted === 'string' ? wanted === name : name.search(wanted) >= 0);
}

/** The fields of the match that the request does not meet. It leaves out `nth` and `where`. */
export function mismatches(match: RequestMatch, request: ControllerRequest): string[] {
  const { verb, resource, namespace, name } = match;
  // Only for a match that asks for watches, or one meant for a single object would strike a watch that all share.
  const coversAny = (own: string | undefined): boolean =>
    own === undefined && request.verb === 'watch' && [verb].flat().includes('watch');
  const isMet = {
    verb: !verb || [verb].flat().some((one) => one === request.verb || one === request.method),
    resource: !resource || isResource(resource, request),
    namespace: !namespace || namespace === request.namespace || coversAny(request.namespace),
    name: !name || isName(name, request.name) || isName(name, request.generateName) || coversAny(request.name),
  };
  return Object.entries(isMet).flatMap(([field, met]) => (met ? [] : [field]));
}

export function matches(match: RequestMatch, request: ControllerRequest): boolean {
  if (mismatches(match, request).length > 0) return false;
  const answer = !match.where || match.where(request);
  if (!types.isPromise(answer)) return answer;
  throw new ArgumentError('`where` must not be async, since a request cannot wait for it\n  fix: return true or false');
}

/** As `matches`, but leases and events count only if the match names their resource. */
export const concerns = (match: RequestMatch, request: ControllerRequest): boolean =>
  (match.resource !== undefined || !isChatter(request)) && matches(match, request);

/** As in "the update of jobs/status named web in shop". */
export function describeMatch({ verb, resource, namespace, name, nth = 1 }: RequestMatch): string {
  const what = [verb ?? 'request'].flat().join(' or ');
  const parts = [
    nth > 1 ? `${what} number ${nth}` : `the ${what}`,
    resource && `of ${resource}`,
    name && `named ${String(name)}`,
    namespace && `in ${namespace}`,
  ];
  return parts.filter(Boolean).join(' ');
}

const isVerbs = (value: unknown): boolean =>
  [value].flat().length > 0 && [value].flat().every((one) => VERB_NAMES.includes(one as string));

const textOrPattern: Schema = satisfying(
  (value) => (typeof value === 'string' && value !== '') || Object.prototype.toString.call(value) === '[object RegExp]',
  'a string that is not empty, or a RegExp',
);

const objectKeys = {
  resource: matching(
    /^[a-z][a-z\d.-]*(\/[a-z][a-zA-Z\d-]*)?$/,
    "a plural in lower case, as in 'pods', 'jobs/status' or 'jobs.batch'",
  ),
  namespace: is.name,
  where: is.callback,
};
const verbs = satisfying(isVerbs, `one of ${VERB_NAMES.join(', ')}, or a list of them`);

// A name that is `undefined` by mistake would widen the match to every object.
const matchWith = (keys: v.ObjectEntries): Schema =>
  fields({ ...optionalKeys({ ...keys, ...objectKeys }), name: v.exactOptional(textOrPattern) });

export const aMatch: Schema = matchWith({ verb: verbs, nth: wholeNumber(1) });
/** For what takes all that match, so that `nth` would mean nothing. */
export const aFilter: Schema = matchWith({ verb: verbs });
export const aWatchMatch: Schema = matchWith({ verb: v.literal('watch', "must be 'watch', or left out") });
