// Every public function, option object and config file is checked here, against a valibot schema, before it acts. What
// is not understood is refused: an ignored key could widen a query to everything, or leave a check with nothing to do.
//
// A schema's message completes a sentence about the value, as in "must be a whole number". It may go on with a line
// that starts with `fix:`.
import { inspect } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';
import * as v from 'valibot';
import { SetupError } from './errors.js';

/** A call that was refused before it did anything. */
export class ArgumentError extends TypeError {}

export type Schema = v.GenericSchema;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

// A promise, a Map or a RegExp has no keys, and would pass for empty options.
const isPlain = (value: unknown): boolean => /^\[object (Object|Module)\]$/.test(Object.prototype.toString.call(value));

function adviceFor(unknown: string, known: string[]): string {
  const nearest = closest(unknown, known);
  const isNear = nearest !== undefined && distance(unknown.toLowerCase(), nearest.toLowerCase()) <= unknown.length / 2;
  return isNear ? `did you mean "${nearest}"?` : `use ${known.join(', ')}`;
}

/** An object with these keys and no other. Use `v.exactOptional` for one that may be absent but not `undefined`. */
export function fields(entries: v.ObjectEntries): Schema {
  const known = Object.keys(entries);
  return v.pipe(
    v.custom<Record<string, unknown>>(isPlain, `must be an object, as in { ${known.slice(0, 6).join(', ')} }`),
    v.strictObject(entries, ({ expected, input }) =>
      expected === 'never' ? `is not known\nfix: ${adviceFor(String(input), known)}` : 'is missing',
    ),
  );
}

/** For `fields`: entries that may be left out or `undefined`. */
export const optionalKeys = (entries: v.ObjectEntries): v.ObjectEntries =>
  Object.fromEntries(Object.entries(entries).map(([key, one]) => [key, v.optional(one)]));

/** An object with only these keys, each of which may be left out or `undefined`, as may the whole. */
export const optionsOf = (entries: Record<string, Schema>): Schema => v.optional(fields(optionalKeys(entries)));

/** `expected` completes "must be". */
export const satisfying = (test: (value: unknown) => boolean, expected: string): Schema =>
  v.custom(test, `must be ${expected}`);

export const matching = (pattern: RegExp, expected: string): Schema =>
  satisfying((value) => typeof value === 'string' && pattern.test(value), expected);

export const wholeNumber = (least = 0, most = Infinity): Schema =>
  satisfying(
    (value) => Number.isInteger(value) && Number(value) >= least && Number(value) <= most,
    `a whole number ${most === Infinity ? `of at least ${least}` : `from ${least} to ${most}`}`,
  );

export const oneOf = <C extends string>(...choices: readonly C[]): v.GenericSchema<C> =>
  v.picklist(choices, `must be one of ${choices.map((choice) => `'${choice}'`).join(', ')}`);

/** Any keys, each with such a value. */
export const mapOf = (value: Schema): Schema =>
  v.pipe(v.custom<Record<string, unknown>>(isPlain, 'must be an object'), v.record(v.string(), value));

export const listOf = (item: Schema): Schema => v.array(item, 'must be a list');

export const nonEmptyListOf = (item: Schema): Schema =>
  v.pipe(v.array(item, 'must be a list'), v.nonEmpty('must have at least one item'));

/** The schemas of values that many functions take. */
export const is = {
  text: v.string('must be a string'),
  name: satisfying((value) => typeof value === 'string' && value.trim() !== '', 'a string that is not empty'),
  flag: v.boolean('must be true or false'),
  callback: v.function('must be a function'),
  duration: satisfying((value) => typeof value === 'number' && value >= 0, 'a number of milliseconds, such as 30_000'),
  port: wholeNumber(1, 65_535),
  // By its tag, since jest gives each test file classes of its own.
  signal: satisfying((value) => Object.prototype.toString.call(value) === '[object AbortSignal]', 'an AbortSignal'),
} satisfies Record<string, Schema>;

/** The entries of `WaitOptions`, for `optionsOf({ ...waitOptions, more })`. */
export const waitOptions = { timeout: is.duration, signal: is.signal };

const show = (value: unknown): string =>
  inspect(value, { depth: 0, maxArrayLength: 3, maxStringLength: 80, breakLength: Infinity });

/** What is wrong with `value`, in a sentence that calls it `name`. */
export function findMistake(
  name: string,
  value: unknown,
  schema: Schema,
): { problem: string; fix?: string } | undefined {
  const { issues } = v.safeParse(schema, value, { message: ({ expected }) => `must be ${expected}` });
  if (!issues) return undefined;
  // A misspelt key is also a missing one, and the misspelling says more.
  const issue = issues.find(({ expected }) => expected === 'never') ?? issues[0];
  const path = (issue.path ?? []).map(({ key }) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`));
  const [claim = '', fix] = issue.message.split('\nfix: ');
  const found = claim.startsWith('must be') ? `, not ${show(issue.input)}` : '';
  return { problem: `${(name + path.join('')).replace(/^\./, '')} ${claim}${found}`, fix };
}

const setupSchemas = new WeakSet<Schema>();

/** Marks a parameter whose refusal is a `SetupError`, as released programs may expect. */
export function asSetupError(schema: Schema): Schema {
  const marked = v.pipe(schema);
  setupSchemas.add(marked);
  return marked;
}

/** Throws an `ArgumentError` unless `given`, which is the function's `arguments`, fits the parameters in their order. */
export function checkArguments(call: string, given: ArrayLike<unknown>, parameters: Record<string, Schema>): void {
  const names = Object.keys(parameters);
  const refuse = (problem: string, fix = `call it as ${call}(${names.join(', ')})`): never => {
    throw new ArgumentError(`${call}(): ${problem}\n  fix: ${fix}`);
  };
  Object.entries(parameters).forEach(([name, schema], index) => {
    if (index >= given.length && schema.type === 'exact_optional') return;
    const mistake = findMistake(name, given[index], schema);
    if (mistake && setupSchemas.has(schema)) throw new SetupError(`${call}(): ${mistake.problem}`, mistake.fix);
    if (mistake) refuse(mistake.problem, mistake.fix);
  });
  const extra = Array.from(given).findIndex((value, index) => index >= names.length && value !== undefined);
  if (extra >= 0) refuse(`argument ${extra + 1}, ${show(given[extra])}, is one too many`);
}

/** The same for settings, such as a file's or a command's, where a mistake is a `SetupError`. */
export function checkSettings(source: string, value: unknown, schema: Schema, name = ''): void {
  const mistake = findMistake(name, value, schema);
  if (mistake) throw new SetupError(`${source}: ${mistake.problem.trimStart()}`, mistake.fix ?? 'correct it');
}
