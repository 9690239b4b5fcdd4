import type { Lane, Trace } from '../trace/model.js';
import { div } from './element.js';
import { type Band, laneRow } from './lane-row.js';
import type { Session } from './session.js';

const rowHeight = 26;
const rowsBeyondView = 6;
const longestBand = 12;

/** Lanes that hold every word of the filter, with the endpoints under a matching pod. */
function matching({ trace, now }: Session): Lane[] {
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

/** Only the rows in view exist, so thousands of lanes cost no more than forty. */
export function laneList(session: Session): HTMLElement {
  const bands = bandsByLane(session.trace);
  const sheet = div('sheet');
  const list = div('lanes', sheet);
  let shown: Lane[] = [];

  function drawRows(): void {
    const first = Math.max(0, Math.floor(list.scrollTop / rowHeight) - rowsBeyondView);
    const inView = shown.slice(first, first + Math.ceil(list.clientHeight / rowHeight) + 2 * rowsBeyondView);
    sheet.style.paddingTop = `${first * rowHeight}px`;
    sheet.replaceChildren(...inView.map((lane) => laneRow(session, lane, bands.get(lane) ?? [])));
    if (shown.length === 0)
      sheet.append(div('empty', session.trace.lanes.length > 0 ? 'No lane matches.' : 'This test used no namespace.'));
  }

  function revealChosen(): void {
    const top = shown.findIndex((lane) => lane === session.now.lane) * rowHeight;
    const isHidden = top < list.scrollTop || top + rowHeight > list.scrollTop + list.clientHeight;
    if (top >= 0 && isHidden) list.scrollTop = top - list.clientHeight / 2;
  }

  session.draw(['filter', 'hiddenKinds'], () => {
    shown = matching(session);
    sheet.style.height = `${shown.length * rowHeight}px`;
    list.scrollTop = 0;
  });
  session.draw(['lane'], revealChosen);
  session.draw(['filter', 'hiddenKinds', 'from', 'to', 'lane'], drawRows);
  list.onscroll = drawRows;
  new ResizeObserver(() => [revealChosen, drawRows].forEach((draw) => draw())).observe(list);

  addEventListener('keydown', (press) => {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[press.key];
    const lane = direction && shown[shown.findIndex((one) => one === session.now.lane) + direction];
    if (!lane) return;
    press.preventDefault();
    session.choose({ lane, step: undefined });
  });
  return list;
}
