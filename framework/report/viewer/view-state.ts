import type { Lane, Step, Trace } from '../trace/model.js';

export type Tab = 'Changes' | 'Object' | 'Events' | 'Logs';

interface ViewSettings {
  /** The stretch of time in view. */
  from: number;
  to: number;
  cursor: number;
  lane?: Lane;
  step?: Step;
  tab: Tab;
  filter: string;
  hiddenKinds: ReadonlySet<string>;
}

const shortestView = 20;

/** What the reader has chosen to look at. Every part of the page draws itself from this. */
export class ViewState {
  readonly whole: { from: number; to: number };
  now: Readonly<ViewSettings>;
  private readonly listeners: [(keyof ViewSettings)[], () => void][] = [];

  constructor(readonly trace: Trace) {
    // The margin on the right gives room to the states in which the objects were left.
    this.whole = { from: trace.start, to: trace.end + Math.max(shortestView, (trace.end - trace.start) * 0.1) };
    const highlighted = trace.lanes[trace.highlights[0]?.lanes[0] ?? -1];
    const lane = highlighted ?? trace.lanes.findLast(({ mentioned }) => mentioned) ?? trace.lanes[0];
    this.now = { ...this.whole, cursor: trace.failedAt, lane, tab: 'Changes', filter: '', hiddenKinds: new Set() };
  }

  /** Draws now, and again whenever one of these choices changes. */
  draw(choices: (keyof ViewSettings)[], draw: () => void): void {
    this.listeners.push([choices, draw]);
    draw();
  }

  choose(changes: Partial<ViewSettings>): void {
    const before = this.now;
    this.now = { ...before, ...changes };
    for (const [choices, draw] of this.listeners) if (choices.some((name) => before[name] !== this.now[name])) draw();
  }

  show(from: number, to: number): void {
    const length = Math.min(Math.max(to - from, shortestView), this.whole.to - this.whole.from);
    const start = Math.min(Math.max(from, this.whole.from), this.whole.to - length);
    this.choose({ from: start, to: start + length });
  }

  zoom(factor: number, around = this.now.cursor): void {
    this.show(around - (around - this.now.from) / factor, around + (this.now.to - around) / factor);
  }

  /** Puts the cursor on the previous or next state of the chosen lane. */
  stepThroughStates(direction: -1 | 1): void {
    const { lane, cursor, from, to } = this.now;
    const changes = [...(lane?.states.map(({ time }) => time) ?? []), ...(lane?.deletedAt ? [lane.deletedAt] : [])];
    // Changes can share a millisecond, and a step from one to the other would not move the cursor.
    const times = [...new Set(changes)];
    const next = times[times.findLastIndex((time) => time <= cursor) + direction];
    if (next === undefined) return;
    this.choose({ cursor: next });
    if (next < from || next > to) this.show(next - (to - from) / 2, next + (to - from) / 2);
  }

  /** Places a box on a track, cut to the view. Returns nothing if it is out of view. */
  place<E extends HTMLElement>(box: E, from: number, to = from): E | undefined {
    const { now } = this;
    if (to < now.from || from > now.to) return undefined;
    const share = (time: number) =>
      (100 * (Math.min(Math.max(time, now.from), now.to) - now.from)) / (now.to - now.from);
    box.style.left = `${share(from)}%`;
    box.style.width = `${share(to) - share(from)}%`;
    return box;
  }

  timeAt(track: Element, { clientX }: MouseEvent): number {
    const { left, width } = track.getBoundingClientRect();
    return this.now.from + ((clientX - left) / width) * (this.now.to - this.now.from);
  }

  /** Seconds since the test began. */
  clock(time: number, digits = 2): string {
    return `${((time - this.trace.start) / 1000).toFixed(digits)} s`;
  }
}

/** The state that held at `time`; -1 before the first. */
export function stateIndexAt(lane: Lane, time: number): number {
  return lane.states.findLastIndex((state) => state.time <= time);
}
