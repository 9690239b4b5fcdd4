import type { Lane, Step, Trace } from '../trace/model.js';

const tabs = ['Changes', 'Object', 'Events', 'Logs'] as const;
export type Tab = (typeof tabs)[number];

interface ViewSettings {
  /** The stretch of time in view. */
  from: number;
  to: number;
  cursor: number;
  lane?: Lane;
  step?: Step;
  tab: Tab;
  filter: string;
  /** What is looked for in the logs. */
  search: string;
  hiddenKinds: ReadonlySet<string>;
}

const shortestView = 20;

/** What the reader has chosen to look at. Every part of the page draws itself from this. */
export class ViewState {
  readonly whole: { from: number; to: number };
  readonly opening: Readonly<ViewSettings>;
  now: Readonly<ViewSettings>;
  private readonly listeners: [(keyof ViewSettings)[], () => void][] = [];

  constructor(readonly trace: Trace) {
    // The margin on the right gives room to the states in which the objects were left.
    this.whole = { from: trace.start, to: trace.end + Math.max(shortestView, (trace.end - trace.start) * 0.1) };
    const highlighted = trace.lanes[trace.highlights[0]?.lanes[0] ?? -1];
    const lane = highlighted ?? trace.lanes.findLast(({ mentioned }) => mentioned) ?? trace.lanes[0];
    const cursor = trace.highlights.find(({ rule }) => rule)?.from ?? trace.failedAt;
    const unfiltered = { filter: '', search: '', hiddenKinds: new Set<string>() };
    this.now = this.opening = { ...this.whole, ...unfiltered, cursor, lane, step: undefined, tab: 'Changes' };
  }

  /** The settings that differ from the opening ones, for the address after its `#`. */
  get address(): string {
    const [now, opening] = [this.parametersOf(this.now), this.parametersOf(this.opening)];
    return new URLSearchParams(Object.entries(now).filter(([name, value]) => value !== opening[name])).toString();
  }

  /** What is not understood stays as it opened. */
  set address(address: string) {
    const { trace, opening } = this;
    const given = new URLSearchParams(address);
    const numberOf = (name: string) => Number(given.get(name) || NaN);
    const timeOf = (name: 'from' | 'to' | 'cursor') =>
      Number.isFinite(numberOf(name)) ? trace.start + numberOf(name) : opening[name];
    this.choose({
      filter: given.get('filter') ?? '',
      search: given.get('search') ?? '',
      hiddenKinds: new Set(given.get('hide')?.split(',')),
      lane: trace.lanes[numberOf('lane')] ?? opening.lane,
      step: trace.steps[numberOf('step')],
      tab: tabs.find((tab) => tab === given.get('tab')) ?? opening.tab,
      cursor: timeOf('cursor'),
    });
    this.show(timeOf('from'), timeOf('to'));
  }

  private parametersOf(settings: ViewSettings): Record<string, string> {
    const { from, to, cursor, lane, step, tab, filter, search, hiddenKinds } = settings;
    const { start, lanes, steps } = this.trace;
    const ms = (time: number) => String(Math.round(time - start));
    const places = { lane: String(lanes.indexOf(lane!)), step: String(steps.indexOf(step!)) };
    return {
      ...places,
      cursor: ms(cursor),
      from: ms(from),
      to: ms(to),
      tab,
      filter,
      search,
      hide: [...hiddenKinds].join(),
    };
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
    this.choose({ cursor: next, step: undefined });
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
