import type { V1LabelSelector } from '@kubernetes/client-node';
import * as v from 'valibot';
import { checkArguments, is, mapOf, satisfying, type Schema } from '../text/index.js';

export type Labels = Readonly<Record<string, string>>;

/** kubectl's `-l` syntax, or labels that must all be equal. */
export type Selector = string | Labels;

const textOrMapOf = (label: Schema): Schema => v.lazy((value) => (typeof value === 'string' ? is.text : mapOf(label)));
// A value that is no string is left to the parser, whose error is a `SelectorError`.
const matchParameters = { selector: v.optional(textOrMapOf(v.unknown())), labels: v.optional(mapOf(is.text)) };

/** A selector that narrows something. An empty one would match everything, which is said by leaving it out. */
export const aSelector: Schema = v.pipe(
  satisfying(
    (value) => (typeof value === 'string' ? value.trim() !== '' : Object.keys(value ?? {}).length > 0),
    "a selector such as 'app=web' or { app: 'web' }\nfix: to match everything, leave the selector out",
  ),
  textOrMapOf(is.text),
);

/** A selector is not in kubectl's syntax, or has a key or value that no label can have. */
export class SelectorError extends Error {
  override readonly name = 'SelectorError';
}

type Requirement = (labels: Labels) => boolean;

const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const PREFIX = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const TERM = /^(!?)\s*([^\s!=<>(),]+)\s*(?:(==?|!=|<|>)\s*(\S*)|(?<=\s)(in|notin)\s*\(([^()]*)\))?$/;
const COMMA_OUTSIDE_BRACKETS = /,(?![^(]*\))/;

function reject(selector: string, problem: string): never {
  throw new SelectorError(
    `bad selector "${selector}": ${problem}\n  fix: write it as for kubectl -l, such as "app=web,tier in (a,b),!canary"`,
  );
}

function validate(selector: string, key: string, values: unknown[]): void {
  const [name = '', prefix, ...rest] = key.split('/').reverse();
  if (!NAME.test(name) || rest.length > 0 || (prefix !== undefined && (!PREFIX.test(prefix) || prefix.length > 253))) {
    reject(selector, `"${key}" is not a label key`);
  }
  for (const value of values) {
    if (typeof value !== 'string') reject(selector, `the value of "${key}" is not a string`);
    if (value !== '' && !NAME.test(value)) reject(selector, `"${value}" is not a label value`);
  }
}

function parseTerm(selector: string, term: string): Requirement {
  const [, not, key = '', comparison, value = '', membership, list] = TERM.exec(term) ?? [];
  const operator = comparison ?? membership;
  if (!key || (not && operator)) reject(selector, `cannot read "${term}"`);
  const values = list?.split(',').map((one) => one.trim()) ?? [value];
  validate(selector, key, values);
  const has: Requirement = (labels) => Object.hasOwn(labels, key);
  const isAmong: Requirement = (labels) => has(labels) && values.includes(labels[key] ?? '');

  if (!operator) return not ? (labels) => !has(labels) : has;
  if (operator === '!=' || operator === 'notin') return (labels) => !isAmong(labels);
  if (operator !== '<' && operator !== '>') return isAmong;
  if (!/^\d+$/.test(value)) reject(selector, `"${operator}" needs a whole number`);
  const sign = operator === '>' ? 1 : -1;
  return (labels) => /^\d+$/.test(labels[key] ?? '') && Math.sign(Number(labels[key]) - Number(value)) === sign;
}

export function selectorText(selector: Selector = ''): string {
  if (typeof selector === 'string') return selector.trim();
  return Object.entries(selector)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}

/** One test for each comma-separated part. Throws a `SelectorError` for what the API server would refuse. */
export function parseSelector(selector: Selector = ''): Requirement[] {
  const text = selectorText(selector);
  // A value such as "a,b=c" must not turn into two requirements.
  if (typeof selector !== 'string') for (const [key, value] of Object.entries(selector)) validate(text, key, [value]);
  return text ? text.split(COMMA_OUTSIDE_BRACKETS).map((term) => parseTerm(text, term.trim())) : [];
}

/** Whether `labels` satisfy `selector`. As in Kubernetes, no selector or an empty one matches all labels. */
export function matchesSelector(selector: Selector | undefined, labels: Labels | undefined): boolean {
  checkArguments('matchesSelector', arguments, matchParameters);
  return parseSelector(selector).every((requirement) => requirement(labels ?? {}));
}

/** A workload's `spec.selector` in kubectl's syntax. */
export function selectorOf({ matchLabels, matchExpressions = [] }: V1LabelSelector): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return [selectorText(matchLabels), ...expressions].filter(Boolean).join(',');
}
