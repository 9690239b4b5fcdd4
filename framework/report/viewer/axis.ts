import { div, span } from './element.js';
import type { ViewState } from './view-state.js';

function tickLength(shown: number): number {
  const magnitude = 10 ** Math.floor(Math.log10(shown / 8));
  return ([1, 2, 5].find((factor) => shown / (factor * magnitude) <= 10) ?? 10) * magnitude;
}

/** The scale. Dragging across it zooms in, and a click moves the cursor. */
export function axis(view: ViewState): HTMLElement {
  const { start, failedAt } = view.trace;
  const track = div('track');
  track.title = 'Drag to zoom in; double-click to see everything';
  const brush = div('brush');

  view.draw(['from', 'to'], () => {
    const { from, to } = view.now;
    const length = tickLength(to - from);
    const digits = Math.max(0, 3 - Math.floor(Math.log10(length)));
    const marks = [];
    for (let time = start + Math.ceil((from - start) / length) * length; time < to - length / 3; time += length) {
      const isUnderFlag = time < failedAt && failedAt - time < length / 2;
      if (!isUnderFlag) marks.push(view.place(div('tick', span('', view.clock(time, digits))), time));
    }
    marks.push(view.place(div('failure-flag', span('', `failed at ${view.clock(failedAt)}`)), failedAt));
    track.replaceChildren(...marks.filter((mark) => mark !== undefined));
  });

  track.onpointerdown = (down) => {
    const stretch = (event: MouseEvent) =>
      [down, event].map((end) => view.timeAt(track, end)).sort((a, b) => a - b) as [number, number];
    track.setPointerCapture(down.pointerId);
    track.onpointermove = (move) => track.append(view.place(brush, ...stretch(move)) ?? '');
    track.onpointerup = (up) => {
      track.onpointermove = track.onpointerup = null;
      brush.remove();
      if (Math.abs(up.clientX - down.clientX) > 4) view.show(...stretch(up));
      else view.choose({ cursor: view.timeAt(track, up) });
    };
  };
  track.ondblclick = () => view.choose(view.whole);
  return div('row axis', div('name'), track);
}

/** The lines that cross all lanes: the failure, and the cursor. */
export function rulers(view: ViewState): HTMLElement {
  const track = div('track');
  const { failedAt } = view.trace;
  view.draw(['from', 'to', 'cursor'], () => {
    const { cursor, to } = view.now;
    const lines = [
      view.place(div('after-failure'), failedAt, Math.max(failedAt, to)),
      cursor === failedAt ? undefined : view.place(div('cursor'), cursor),
    ];
    track.replaceChildren(...lines.filter((line) => line !== undefined));
  });
  return div('row rulers', div('name'), track);
}
