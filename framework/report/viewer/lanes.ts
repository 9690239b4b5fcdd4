import type { Highlight, Lane, State, Trace } from '../trace/model.js';
import { div, span } from './element.js';
import type { ViewState } from './view-state.js';

export type Band = Highlight & { faint: boolean };

/** Neighbouring states that look alike share a bar, so that its label has room. */
function bars(view: ViewState, lane: Lane): (HTMLElement | undefined)[] {
  const starts = lane.states.filter((state, index) => state.label !== lane.states[index - 1]?.label);
  return starts.map((state: State, index) => {
    const to = starts[index + 1]?.time ?? lane.deletedAt ?? view.whole.to;
    const label = lane.missing?.object ?? (lane.recorded ? state.label : `${state.label} (as read after the failure)`);
    const bar = div(`bar ${state.tone} ${lane.recorded ? '' : 'unrecorded'}`, span('', label));
    bar.title = `${label}, from ${view.clock(state.time)}`;
    return view.place(bar, state.time, to);
  });
}

function marks(view: ViewState, lane: Lane): (HTMLElement | undefined)[] {
  const born = lane.states[0]?.time ?? 0;
  const warnings = lane.events.filter(({ warning }) => warning);
  return [
    ...lane.states.slice(1).map(({ time }) => view.place(div('change'), time)),
    ...warnings.map(({ time, reason, message }) => {
      const mark = Object.assign(div('warning'), { title: `${reason}: ${message}` });
      // Events carry whole seconds, so one may seem older than its object.
      return view.place(mark, Math.max(time, born));
    }),
    lane.deletedAt === undefined
      ? undefined
      : view.place(div('gone', span('', lane.kind === 'endpoint' ? 'removed' : 'deleted')), lane.deletedAt),
  ];
}

function laneRow(view: ViewState, lane: Lane, highlights: Band[]): HTMLElement {
  const bands = highlights.map(({ from, to, message, faint }) =>
    view.place(
      Object.assign(div(faint ? 'band faint' : 'band'), { title: message }),
      from,
      to === view.trace.end ? view.whole.to : to,
    ),
  );
  const track = div('track', ...bars(view, lane), ...marks(view, lane), ...bands);
  const kind = lane.kind === 'endpoint' ? `↳ in ${lane.place.split(' ')[0]}` : lane.kind;
  const name = div(
    lane.kind === 'disturbance' ? 'name sentence' : 'name',
    span('kind', kind),
    span(lane.mentioned ? 'mentioned' : '', lane.name),
  );
  name.title = `${lane.kind} ${lane.name} ${lane.place && `in ${lane.place}`}`;
  name.style.paddingLeft = `${12 + 14 * lane.depth}px`;

  const row = div(`row lane ${lane === view.now.lane ? 'chosen' : ''} ${lane.depth === 0 ? 'root' : ''}`, name, track);
  name.onclick = () => view.choose({ lane, step: undefined });
  track.onclick = (click) => view.choose({ lane, step: undefined, cursor: view.timeAt(track, click) });
  return row;
}

const rowHeight = 26;
const rowsBeyondView = 6;
const longestBand = 12;

/** Lanes that hold every word of the filter, with the endpoints under a matching pod. */
function matching({ trace, now }: ViewState): Lane[] {
  const words = now.filter.toLowerCase().split(/\s+/);
  let ownerMatches = false;
  return trace.lanes.filter((lane) => {
    const text = [lane.kind, lane.name, lane.place, ...lane.states.map(({ label }) => label)].join(' ').toLowerCase();
    const matches = words.every((word) => text.includes(word));
    if (lane.kind !== 'endpoint') ownerMatches = matches;
    return (matches || ownerMatches) && !now.hiddenKinds.has(lane.kind);
  });
}

/** A highlight's band also crosses the few lanes between its own, faintly, so that the eye takes it as one. */
function bandsByLane({ highlights, lanes }: Trace): Map<Lane, Band[]> {
  const bands = new Map<Lane, Band[]>();
  for (const highlight of highlights) {
    const [first, last] = [Math.min(...highlight.lanes), Math.max(...highlight.lanes)];
    const crossed = last - first < longestBand ? lanes.slice(first, last + 1) : [];
    const own = highlight.lanes.flatMap((index) => lanes[index] ?? []);
    for (const lane of new Set([...own, ...crossed])) {
      bands.set(lane, [...(bands.get(lane) ?? []), { ...highlight, faint: !own.includes(lane) }]);
    }
  }
  return bands;
}

function whyEmpty({ namespaces = [], gaps }: Trace): string {
  if (namespaces.length === 0) return 'The test had no namespace: it asked for none, or failed before it got one.';
  const what = gaps.length > 0 ? 'No object could be collected from' : 'There was no object in';
  return `${what} ${namespaces.join(', ')}.`;
}

/** Only the rows in view exist, so thousands of lanes cost no more than forty. */
export function laneList(view: ViewState): HTMLElement {
  const bands = bandsByLane(view.trace);
  const sheet = div('sheet');
  const list = div('lanes', sheet);
  let shown: Lane[] = [];

  function drawRows(): void {
    const first = Math.max(0, Math.floor(list.scrollTop / rowHeight) - rowsBeyondView);
    const inView = shown.slice(first, first + Math.ceil(list.clientHeight / rowHeight) + 2 * rowsBeyondView);
    sheet.style.paddingTop = `${first * rowHeight}px`;
    sheet.replaceChildren(...inView.map((lane) => laneRow(view, lane, bands.get(lane) ?? [])));
    if (shown.length === 0)
      sheet.append(div('empty', view.trace.lanes.length > 0 ? 'No lane matches.' : whyEmpty(view.trace)));
  }

  function revealChosen(): void {
    const top = shown.findIndex((lane) => lane === view.now.lane) * rowHeight;
    const isHidden = top < list.scrollTop || top + rowHeight > list.scrollTop + list.clientHeight;
    if (top >= 0 && isHidden) list.scrollTop = top - list.clientHeight / 2;
  }

  view.draw(['filter', 'hiddenKinds'], () => {
    shown = matching(view);
    sheet.style.height = `${shown.length * rowHeight}px`;
    list.scrollTop = 0;
    if (shown[0] && !shown.includes(view.now.lane!)) view.choose({ lane: shown[0] });
  });
  view.draw(['lane'], revealChosen);
  view.draw(['filter', 'hiddenKinds', 'from', 'to', 'lane'], drawRows);
  list.onscroll = drawRows;
  new ResizeObserver(() => [revealChosen, drawRows].forEach((draw) => draw())).observe(list);

  addEventListener('keydown', (press) => {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[press.key];
    const lane = direction && shown[shown.findIndex((one) => one === view.now.lane) + direction];
    if (!lane) return;
    press.preventDefault();
    view.choose({ lane, step: undefined });
  });
  return list;
}
