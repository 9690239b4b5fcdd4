import type { Step } from '../trace/model.js';
import { div, span } from './element.js';
import type { ViewState } from './view-state.js';

const groups = { step: 'Steps', wait: 'Waits', fault: 'Faults' };

/** As few rows as hold these steps without overlap. */
function stack(steps: Step[]): Step[][] {
  const rows: Step[][] = [];
  for (const step of steps) {
    const free = rows.find((row) => (row.at(-1)?.to ?? Infinity) <= step.from);
    if (free) free.push(step);
    else rows.push([step]);
  }
  return rows;
}

/** What the test itself was doing. */
export function stepRows(view: ViewState): HTMLElement {
  const { steps, lanes, failedAt } = view.trace;
  const rows = Object.entries(groups).flatMap(([type, name]) =>
    stack(steps.filter((step) => step.type === type)).map((row, index) => ({ name: index === 0 ? name : '', row })),
  );
  // Room is scarce, and nearly every title holds these words.
  const shorten = (title: string) => title.replace(/^wait for /, '').replace(` in ${lanes[0]?.place} `, ' ');

  function draw(step: Step, index: number, row: Step[]): (HTMLElement | undefined)[] {
    const marks = [step.error !== undefined && 'threw', step === view.now.step && 'chosen'].filter(Boolean);
    const handlers = { title: step.title, onclick: () => view.choose({ step, cursor: step.to ?? failedAt }) };
    const bar = Object.assign(div(`bar ${step.type} ${marks.join(' ')}`), handlers);
    // Many steps take an instant, so a caption may run on until the next one starts.
    const caption = div('bar caption', Object.assign(span('', shorten(step.title)), handlers));
    return [
      view.place(bar, step.from, step.to ?? view.whole.to),
      view.place(
        caption,
        step.from,
        (step.to ?? Infinity) < view.now.from ? step.to : (row[index + 1]?.from ?? Infinity),
      ),
    ];
  }

  const box = div('steps');
  view.draw(['from', 'to', 'step'], () =>
    box.replaceChildren(
      ...rows.map(({ name, row }) => div('row', div('name', span('kind', name)), div('track', ...row.flatMap(draw)))),
    ),
  );
  return box;
}
