import type { ProcessReport } from '../../os/index.js';
import { redact } from '../../text/index.js';
import type { Phase } from './model.js';
import type { DraftLane } from './object-history.js';

export const CUT_OUTPUT = 'earlier output was dropped';

/** A lane for a process on the host. What it did before `start` shows as its state then. */
export function processLane(report: ProcessReport, index: number, start: number): DraftLane {
  const { command, pid, startedAt, readyAt, endedAt, outcome = '', endedEarly, log, isCut } = report;
  const phases: [number | undefined, Phase][] = [
    [startedAt, { label: 'starting', tone: 'pending' }],
    [readyAt, { label: 'running', tone: 'ready' }],
    [endedAt, { label: outcome, tone: endedEarly ? 'broken' : 'finished' }],
  ];
  const states = phases.flatMap(([time, phase]) =>
    time ? { ...phase, time: Math.max(start, time), object: { command, pid, state: phase.label } } : [],
  );
  return {
    uid: `process ${index}`,
    kind: 'process',
    // A lane's name is not masked later, and an argument may be a secret.
    name: redact(command),
    place: 'the host',
    recorded: true,
    states: states.filter(({ time }, at) => time !== states[at + 1]?.time),
    events: [],
    logs: [{ title: 'output', text: log, note: isCut ? CUT_OUTPUT : undefined }],
  };
}
