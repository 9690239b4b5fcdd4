// The entry point of trace.html. The build bundles it, with trace.css, into dist/viewer/. There is no
// framework: each part of the page registers a function with the `ViewState`, which calls it when a setting changes.
import type { Trace } from '../trace/model.js';
import { axis, rulers } from './axis.js';
import { details } from './details.js';
import { button, div, element, span } from './element.js';
import { laneList } from './lanes.js';
import { stepRows } from './steps.js';
import { highlightList, legend, toolbar } from './toolbar.js';
import { ViewState } from './view-state.js';

const errorLines = 6;

function errorBox(error: string): HTMLElement {
  const lines = error.split(/\n+/);
  const text = element('pre', {}, lines.slice(0, errorLines).join('\n'));
  const label = `Show all ${lines.length} lines`;
  const toggle = button(label, () => {
    const isOpening = toggle.textContent === label;
    text.textContent = isOpening ? error : lines.slice(0, errorLines).join('\n');
    toggle.textContent = isOpening ? 'Show less' : label;
  });
  return div('error', text, lines.length > errorLines && toggle);
}

function header({ title, start, error, gaps, report }: Trace): HTMLElement {
  const missing = element(
    'details',
    {},
    element('summary', {}, 'Some evidence is missing'),
    element('pre', {}, gaps.join('\n')),
  );
  return element(
    'header',
    {},
    div(
      'heading',
      span('pill broken', 'Failed'),
      element('h1', {}, ...title.slice(0, -1).map((part) => span('quiet', `${part} › `)), title.at(-1)),
      report && element('a', { href: report }, 'All results'),
      span('quiet', new Date(start).toISOString().replace('T', ' ').replace(/\..*/, ' UTC')),
    ),
    errorBox(error),
    gaps.length > 0 && missing,
  );
}

function timeline(view: ViewState): HTMLElement {
  const scale = axis(view);
  const box = div('timeline', scale, stepRows(view), laneList(view), rulers(view));
  const onWheel = (wheel: WheelEvent) => {
    const { from, to } = view.now;
    const track = scale.lastElementChild ?? scale;
    const shift = (wheel.deltaX / track.clientWidth) * (to - from);
    if (wheel.ctrlKey || wheel.metaKey) view.zoom(Math.exp(-wheel.deltaY / 200), view.timeAt(track, wheel));
    else if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) view.show(from + shift, to + shift);
    else return;
    wheel.preventDefault();
  };
  box.addEventListener('wheel', onWheel, { passive: false });
  return box;
}

const view = new ViewState(JSON.parse(document.getElementById('trace')?.textContent ?? '') as Trace);
document.body.append(
  header(view.trace),
  element('main', {}, toolbar(view), highlightList(view), timeline(view), legend()),
  details(view),
);
addEventListener('keydown', ({ key, target, altKey, metaKey }) => {
  if (target instanceof HTMLInputElement) {
    if (['Enter', 'ArrowUp', 'ArrowDown'].includes(key)) target.blur();
  } else if (!altKey && !metaKey && (key === 'ArrowLeft' || key === 'ArrowRight')) {
    view.stepThroughStates(key === 'ArrowLeft' ? -1 : 1);
  }
});
// A click on what cannot be selected, such as the scale, would leave the keys with a search box.
addEventListener('pointerdown', ({ target }) => {
  if (document.activeElement instanceof HTMLInputElement && document.activeElement !== target)
    document.activeElement.blur();
});

const followAddress = () => (view.address = location.hash.slice(1));
followAddress();
addEventListener('hashchange', followAddress);
let pending: number | undefined;
view.draw(Object.keys(view.now) as (keyof typeof view.now)[], () => {
  // Browsers refuse an address that changes as often as a wheel turns.
  clearTimeout(pending);
  pending = setTimeout(
    () => history.replaceState(null, '', view.address ? `#${view.address}` : location.pathname),
    100,
  );
});
