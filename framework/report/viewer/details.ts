import { structuredPatch } from 'diff';
import { stringify } from 'yaml';
import type { Lane, Log, Step } from '../trace/model.js';
import { unpack } from '../trace/value-table.js';
import { button, div, element, span } from './element.js';
import { type ViewState, stateIndexAt, type Tab } from './view-state.js';

type Panel = (view: ViewState, lane: Lane, index: number) => HTMLElement;

const nothing = (text: string) => div('empty', text);

function yamlAt({ trace }: ViewState, lane: Lane, index: number): string {
  return stringify(unpack(trace.values, lane.states[index]?.value ?? -1), { lineWidth: 0 });
}

const object: Panel = (view, lane, index) => element('pre', {}, yamlAt(view, lane, index));

/** The keys that enclose a line, such as "status.conditions". */
function pathAbove(lines: string[], number: number): string {
  const keys: string[] = [];
  const depthOf = (line = '') => line.search(/[^ -]/);
  let depth = depthOf(lines[number]);
  for (const line of lines.slice(0, number).reverse()) {
    if (depthOf(line) >= depth || !line.endsWith(':')) continue;
    depth = depthOf(line);
    keys.unshift(line.slice(depth, -1));
  }
  return keys.join('.');
}

const changes: Panel = (view, lane, index) => {
  if (index === 0) return div('', nothing('This is its first known state.'), object(view, lane, index));
  const [before = '', after = ''] = [index - 1, index].map((at) =>
    yamlAt(view, lane, at).replace(/^ {2}resourceVersion: .*\n/m, ''),
  );
  const { hunks } = structuredPatch('', '', before, after, '', '', { context: 2 });
  const lines = hunks.flatMap(({ lines, newStart }) => [
    div('hunk', pathAbove(after.split('\n'), newStart - 1 + lines.findIndex((line) => line[0] !== ' '))),
    ...lines.map((line) => div(line[0] === '+' ? 'added' : line[0] === '-' ? 'removed' : '', line)),
  ]);
  return lines.length > 0 ? element('pre', { className: 'diff' }, ...lines) : nothing('Only its bookkeeping changed.');
};

const events: Panel = (view, lane) => {
  const rows = lane.events.map(({ time, warning, reason, message, count }) =>
    div(
      `event ${time > view.now.cursor ? 'later' : ''}`,
      span('quiet', view.clock(time, 0)),
      div('', element('b', { className: warning ? 'alarm' : '' }, reason), count > 1 && ` ×${count}`, ' ', message),
    ),
  );
  return rows.length > 0 ? div('', ...rows) : nothing('It has no events.');
};

function logSection(view: ViewState, { title, text }: Log): HTMLElement {
  const lines = text
    .trimEnd()
    .split('\n')
    .map((line) => {
      const [, stamp, rest] = /^(\d{4}-\d\d-\d\dT\S+) (.*)$/s.exec(line) ?? [];
      const time = Date.parse(stamp ?? '');
      if (Number.isNaN(time)) return div('', line);
      return div(time > view.now.cursor ? 'later' : '', span('quiet', `${view.clock(time)} `), rest);
    });
  return div('', div('hunk', title), text.trim() ? element('pre', {}, ...lines) : nothing('Nothing was logged.'));
}

const logs: Panel = (view, lane) =>
  lane.logs.length > 0 ? div('', ...lane.logs.map((log) => logSection(view, log))) : nothing('It has no logs.');

const panels: Record<Tab, Panel> = { Changes: changes, Object: object, Events: events, Logs: logs };

function stepDetails(view: ViewState, { type, title, from, to, error }: Step): HTMLElement[] {
  const time =
    to === undefined
      ? `from ${view.clock(from)}, and still running at the failure`
      : `${view.clock(from)} – ${view.clock(to)}`;
  return [
    div('subject', element('h2', {}, span('kind', type), title), div('quiet', time)),
    div('panel', error !== undefined && element('pre', { className: 'alarm' }, error)),
  ];
}

function laneDetails(view: ViewState, lane: Lane): HTMLElement[] {
  const { cursor, tab } = view.now;
  const found = stateIndexAt(lane, cursor);
  const index = Math.max(0, found);
  const { label = '', tone = 'plain', time = 0 } = lane.states[index] ?? {};
  const isGone = lane.deletedAt !== undefined && cursor >= lane.deletedAt;
  const since = !lane.recorded ? 'read after the failure' : `${found < 0 ? 'not until' : 'since'} ${view.clock(time)}`;

  const counts: Partial<Record<Tab, number>> = { Events: lane.events.length, Logs: lane.logs.length };
  const tabs = (Object.keys(panels) as Tab[]).map((name) =>
    button(counts[name] ? `${name} ${counts[name]}` : name, () => view.choose({ tab: name }), {
      role: 'tab',
      ariaSelected: String(name === tab),
    }),
  );
  return [
    div(
      'subject',
      element('h2', {}, span('kind', lane.kind), lane.name),
      lane.place && div('quiet', `in ${lane.place}`),
      div(
        'stepper',
        label && span(`pill ${tone}`, label),
        span('quiet', isGone ? `gone at ${view.clock(lane.deletedAt ?? 0)}` : since),
        button('‹', () => view.stepThroughStates(-1), { ariaLabel: 'Previous state' }),
        span('', `${index + 1} of ${lane.states.length}`),
        button('›', () => view.stepThroughStates(1), { ariaLabel: 'Next state' }),
      ),
    ),
    element('div', { className: 'tabs', role: 'tablist' }, ...tabs),
    div('panel', panels[tab](view, lane, index)),
  ];
}

/** The chosen object at the cursor's moment, or the chosen step. */
export function details(view: ViewState): HTMLElement {
  const box = div('details');
  view.draw(['lane', 'step', 'cursor', 'tab'], () => {
    const { step, lane } = view.now;
    box.replaceChildren(...(step ? stepDetails(view, step) : lane ? laneDetails(view, lane) : []));
  });
  return box;
}
