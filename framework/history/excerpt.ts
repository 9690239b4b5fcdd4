import { summarize, uidOf } from '../objects/index.js';
import { firstOf, formatDuration, indent } from '../text/index.js';
import { Cursor } from './cursor.js';
import type { Recording } from './recording.js';

const OBJECTS_SHOWN = 8;
const MARKS = { added: '+', modified: '~', deleted: '-' };

function stateAt(recording: Recording, cursor: Cursor, index: number, label: string): string {
  const { time, changes, gap } = cursor.moveTo(index);
  const isFirst = index === recording.start;
  const changed = isFirst ? [] : changes;
  const changedUids = new Set(changed.map(({ object }) => uidOf(object)));
  const sets = Object.values(cursor.sets());
  const kind = (object: { kind?: string }): string => (sets.length > 1 ? `${object.kind} ` : '');
  const lines = [
    ...changed.map(({ type, object }) => `${MARKS[type]} ${kind(object)}${summarize(object)}`),
    ...sets
      .flat()
      .flatMap((object) => (changedUids.has(uidOf(object)) ? [] : [`  ${kind(object)}${summarize(object)}`])),
  ];
  const since = time - (recording.entries[recording.start]?.time ?? time);
  const heading = `${label}, ${isFirst ? 'at the start' : `${formatDuration(since)} in`}${gap ? ', after a gap' : ''}`;
  return `${heading}\n${indent(lines.length > 0 ? firstOf(lines, OBJECTS_SHOWN).join('\n') : '  nothing matched')}`;
}

/** The state at `index` between its neighbours, each with the change that led to it. */
export function statesAround(recording: Recording, index: number, label: string): string {
  const cursor = new Cursor(recording.entries);
  return ['before', label, 'after']
    .map((name, offset) => ({ name, at: index + offset - 1 }))
    .filter(({ at }) => at >= recording.start && at < recording.entries.length)
    .map(({ name, at }) => stateAt(recording, cursor, at, name))
    .join('\n');
}
