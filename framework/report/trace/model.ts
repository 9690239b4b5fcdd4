// What trace.html holds. The viewer imports this too, so it depends on nothing. Times are milliseconds since the epoch.

export const traceVersion = 1;

export type Tone = 'pending' | 'ready' | 'unready' | 'terminating' | 'finished' | 'broken' | 'plain';

export interface Phase {
  label: string;
  tone: Tone;
}

/** Lasts until the lane's next state. */
export interface State extends Phase {
  time: number;
  /** An index into `Trace.values`. */
  value: number;
}

export interface LaneEvent {
  time: number;
  warning: boolean;
  reason: string;
  message: string;
  count: number;
}

export interface Log {
  title: string;
  text: string;
  /** Why the text is not all that was logged. */
  note?: string;
}

export interface Lane {
  kind: string;
  name: string;
  /** The namespace, or what else tells this lane from its namesakes. */
  place: string;
  /** Lanes are in the order of a tree, each under its owner. */
  depth: number;
  states: State[];
  deletedAt?: number;
  /** False if it was only read after the failure. */
  recorded: boolean;
  /** The error names it. */
  mentioned: boolean;
  events: LaneEvent[];
  logs: Log[];
  /** Why a part of it is not here. */
  missing?: { object?: string; events?: string; logs?: string };
}

export interface Step {
  type: 'step' | 'wait' | 'fault';
  title: string;
  from: number;
  to?: number;
  error?: string;
}

/** A stretch of time that is worth a look. It is a hint and no verdict, unless it has a rule. */
export interface Highlight<L = number> {
  from: number;
  to: number;
  message: string;
  lanes: L[];
  /** The rule by which an oracle found it wrong. */
  rule?: string;
}

/** A plain value; `[0, ...items]` for a list; or `[1, key, value, ...]` for a map, each by its index in the table. */
export type Packed = string | number | boolean | null | number[];

export interface Trace {
  version: number;
  title: string[];
  error: string;
  start: number;
  failedAt: number;
  end: number;
  steps: Step[];
  lanes: Lane[];
  highlights: Highlight[];
  /** What is missing, and why. */
  gaps: string[];
  /** The test's namespaces. */
  namespaces?: string[];
  /** The address of this failure in the run's report, relative to the trace. */
  report?: string;
  values: Packed[];
}
