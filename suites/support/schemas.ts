// What the arguments of more than one suite must look like.
import { fields, is, isRecord, listOf, oneOf, satisfying, type Schema } from '#arguments';
import validRange from 'semver/ranges/valid.js';
import * as v from 'valibot';

/** An object with at least these members. Unlike options, data and implementations may have more. */
export const having = (entries: v.ObjectEntries): Schema =>
  v.looseObject(entries, ({ expected }) =>
    expected === 'Object' ? `must be an object with ${Object.keys(entries).join(', ')}` : 'is missing',
  );

const object = satisfying((value) => isRecord(value) && isRecord(value.metadata), 'a Kubernetes object');

export const knownBugFields = {
  id: is.name,
  versions: satisfying((value) => typeof value === 'string' && !!value.trim() && !!validRange(value), 'a semver range'),
  rule: is.name,
  matches: v.optional(is.callback),
  intermittent: v.optional(is.flag),
};

export const schemas = {
  object,
  objects: listOf(object),
  family: oneOf('IPv4', 'IPv6'),
  time: satisfying(Number.isFinite, 'a time in milliseconds'),
  // The controllers batch events and back off for a second, so a shorter lag was meant as seconds.
  lag: satisfying((value) => Number.isFinite(value) && Number(value) >= 1000, 'a number of milliseconds, 1000 or more'),
  budget: satisfying(
    (value) => Number.isFinite(value) && Number(value) >= 10_000,
    'a number of milliseconds, 10000 or more',
  ),
  seeds: listOf(satisfying(Number.isSafeInteger, 'a whole number')),
  knownBugs: listOf(fields(knownBugFields)),
} satisfies Record<string, Schema>;
