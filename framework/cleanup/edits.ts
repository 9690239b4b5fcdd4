// The pure rules for taking changes back. An edit is an object before and after one change, and its fields are the
// paths at which the two differ; a list counts as one field. Taking it back gives those fields their earlier values.
//
// Edits of one object may overlap and be taken back in any order. If A set a field from 1 to 2, and B then set it to 3,
// taking A back must leave the 3, and B must later restore 1, not 2. So a field that a later edit also set is not
// restored in the object, but in that edit's `before`, as if the earlier edit had never been made.
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../text/index.js';
import type { Stored } from './stored-object.js';

/** The keys that lead to a field. */
export type Field = string[];

export interface Edit {
  before: Stored;
  /** Missing while the server's answer is. */
  after?: Stored;
  /** The fields that the request named, which it counts on even if they had those values already. */
  named?: Field[];
  /** Rises with each edit of one object, across processes. */
  order?: number;
}

const own = (record: unknown, key: string) =>
  isRecord(record) && Object.hasOwn(record, key) ? record[key] : undefined;
const keysOf = (...records: Stored[]) => [...new Set(records.flatMap((record) => Object.keys(record)))];
const withoutUndefined = (record: Stored): Stored =>
  Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined));

/** An object without its status and what the server assigns. */
export function contentOf(object: Stored): Stored {
  const { labels, annotations, finalizers, ownerReferences } = (object.metadata ?? {}) as Stored;
  const metadata = withoutUndefined({ labels, annotations, finalizers, ownerReferences });
  return withoutUndefined({ ...object, status: undefined, metadata });
}

function differences(before: unknown, after: unknown): Field[] {
  if (isDeepStrictEqual(before, after)) return [];
  const [was, became] = [before ?? {}, after ?? {}];
  if (!isRecord(was) || !isRecord(became) || keysOf(was, became).length === 0) return [[]];
  return keysOf(was, became).flatMap((key) =>
    differences(own(was, key), own(became, key)).map((rest) => [key, ...rest]),
  );
}

const changedFields = (before: Stored, after: Stored): Field[] => differences(contentOf(before), contentOf(after));

/** The fields that a manifest or a patch of any type names. */
export function namedFields(body: object): Field[] {
  if (!Array.isArray(body)) return changedFields({}, body as Stored);
  const unescape = (key: string) => key.replaceAll('~1', '/').replaceAll('~0', '~');
  const operations = body as { op?: string; path?: unknown }[];
  return operations.filter(({ op }) => op !== 'test').map(({ path }) => String(path).split('/').slice(1).map(unescape));
}

function copyField(target: unknown, source: unknown, [key, ...rest]: Field): unknown {
  if (key === undefined) return source;
  const value = copyField(own(target, key), own(source, key), rest);
  const copied = withoutUndefined({ ...(isRecord(target) ? target : {}), [key]: value });
  // A map that was only made to hold this field goes with it.
  return source === undefined && Object.keys(copied).length === 0 ? undefined : copied;
}

/** `target`, with these fields as `source` has them. */
export const copyFields = (target: Stored, source: Stored, fields: Field[]): Stored =>
  fields.reduce((result, field) => copyField(result, source, field) as Stored, target);

const overlap = (a: Field, b: Field): boolean => a.slice(0, b.length).every((key, index) => key === b[index]);

/**
 * What `current` becomes when `ours` are taken back. `all` holds every edit of the object that is still in force,
 * oldest first, ours included. The others among them are rewritten in place.
 */
export function revert(current: Stored, ours: Edit[], all: Edit[] = ours): Stored {
  // With its answer lost, an edit is taken to have made every change up to the next one.
  all.forEach((edit, index) => (edit.after ??= all[index + 1]?.before ?? current));
  return ours.reduceRight((state, edit) => {
    const later = all.slice(all.indexOf(edit) + 1).filter((other) => !ours.includes(other));
    let fields = changedFields(edit.before, edit.after ?? current);
    for (const other of later) {
      const { before, after = current, named = [] } = other;
      const theirs = [...changedFields(before, after), ...named];
      other.before = copyFields(before, edit.before, fields);
      fields = fields.filter((field) => !theirs.some((one) => overlap(one, field)));
      other.after = copyFields(after, edit.before, fields);
    }
    // The next edit also inherits the duty to hand the fields back to their managers.
    if (later[0]) later[0].before = copyFields(later[0].before, edit.before, [['metadata', 'managedFields']]);
    return copyFields(state, edit.before, fields);
  }, contentOf(current));
}

/** The JSON merge patch that turns `from` into `to`. */
export function mergePatch(from: Stored, to: Stored): Stored {
  const entries = keysOf(from, to).flatMap((key): [string, unknown][] => {
    const [old, wanted] = [own(from, key), own(to, key)];
    if (isDeepStrictEqual(old, wanted)) return [];
    return [[key, isRecord(old) && isRecord(wanted) ? mergePatch(old, wanted) : (wanted ?? null)]];
  });
  return Object.fromEntries(entries);
}
