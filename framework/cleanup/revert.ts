import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../manifests/index.js';
import type { Edit, Stored } from './ledger.js';

const own = (record: Stored, key: string) => (Object.hasOwn(record, key) ? record[key] : undefined);
const keysOf = (...records: Stored[]) => [...new Set(records.flatMap((record) => Object.keys(record)))];

/** An object without its status and what the server assigns. */
export function contentOf(object: Stored): Stored {
  const { labels, annotations, finalizers, ownerReferences } = isRecord(object.metadata)
    ? object.metadata
    : ({} as Stored);
  const metadata = withoutUndefined({ labels, annotations, finalizers, ownerReferences });
  return withoutUndefined({ ...object, status: undefined, metadata });
}

/** Takes the edits back, newest first, and leaves the fields that only somebody else has changed. Lists count as one field. */
export function revert(current: Stored, edits: Edit[]): Stored {
  return edits.reduceRight(
    (state, { before, after }) => revertValue(state, contentOf(before), after ? contentOf(after) : state) as Stored,
    contentOf(current),
  );
}

function revertValue(current: unknown, before: unknown, after: unknown): unknown {
  if (isDeepStrictEqual(before, after)) return current;
  const [was, became] = [before ?? {}, after ?? {}];
  if (!isRecord(current) || !isRecord(was) || !isRecord(became)) return before;
  const entries = keysOf(current, was).map((key): [string, unknown] => [
    key,
    revertValue(own(current, key), own(was, key), own(became, key)),
  ]);
  const reverted = withoutUndefined(Object.fromEntries(entries));
  return before === undefined && Object.keys(reverted).length === 0 ? undefined : reverted;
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

function withoutUndefined(record: Stored): Stored {
  return Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined));
}
