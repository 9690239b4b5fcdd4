import type { Highlight } from '../trace/model.js';
import { button, div, element, span } from './element.js';
import type { ViewState } from './view-state.js';

const highlightsShown = 3;

function kindSwitches(view: ViewState): HTMLElement[] {
  const counts = new Map<string, number>();
  for (const { kind } of view.trace.lanes) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  return [...counts].map(([kind, count]) => {
    const toggle = button(`${kind} ${count}`, () => {
      const hiddenKinds = new Set(view.now.hiddenKinds);
      if (!hiddenKinds.delete(kind)) hiddenKinds.add(kind);
      view.choose({ hiddenKinds });
    });
    view.draw(['hiddenKinds'], () => (toggle.ariaPressed = String(!view.now.hiddenKinds.has(kind))));
    return Object.assign(toggle, { className: 'switch' });
  });
}

export function toolbar(view: ViewState): HTMLElement {
  const filter = element('input', {
    type: 'search',
    placeholder: 'Filter by name, kind or state',
    ariaLabel: 'Filter',
  });
  filter.oninput = () => view.choose({ filter: filter.value });
  view.draw(['filter'], () => (filter.value = view.now.filter));
  return div(
    'toolbar',
    filter,
    div('switches', ...kindSwitches(view)),
    button('−', () => view.zoom(1 / 2), { ariaLabel: 'Zoom out' }),
    button('+', () => view.zoom(2), { ariaLabel: 'Zoom in' }),
    button('Reset', () => view.choose(view.opening)),
  );
}

export function highlightList(view: ViewState): HTMLElement {
  const { highlights, lanes } = view.trace;
  const entry = ({ from, to, message, rule, lanes: [first = -1] }: Highlight) => {
    const visit = () => view.choose({ lane: lanes[first] ?? view.now.lane, step: undefined, cursor: from });
    const link = button(rule ? `${rule}: ${message}` : message, visit, { className: 'highlight' });
    link.append(span('quiet', from === to ? ` at ${view.clock(from)}` : ` ${view.clock(from)} – ${view.clock(to)}`));
    return link;
  };
  const more = highlights.length - highlightsShown;
  return div(
    'highlights',
    ...highlights.slice(0, highlightsShown).map(entry),
    more > 0 && span('quiet', `and ${more} more, marked below`),
  );
}

export function legend(): HTMLElement {
  const tones = {
    pending: 'starting',
    ready: 'ready',
    unready: 'not ready',
    terminating: 'terminating',
    finished: 'finished',
    broken: 'failed',
  };
  return div(
    'legend',
    ...Object.entries(tones).map(([tone, meaning]) => span('', span(`swatch ${tone}`), meaning)),
    span('keys', '← → states · ↑ ↓ lanes · Enter leaves a search box · drag on the scale to zoom'),
  );
}
