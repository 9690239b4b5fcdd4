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

const object: Panel = (view, lane, index) =>
  lane.missing?.object ? nothing(lane.missing.object) : element('pre', {}, yamlAt(view, lane, index));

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
  if (lane.missing?.object) return object(view, lane, index);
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
  return rows.length > 0 ? div('', ...rows) : nothing(lane.missing?.events ?? 'It has no events.');
};

/** The API server stamps a container's lines. The kubelet's have only klog's header, in UTC and without a year. */
function stampOf(line: string, year: number): [time: number, rest: string] {
  const [, stamp, rest = line] = /^(\d{4}-\d\d-\d\dT\S+) (.*)$/s.exec(line) ?? [];
  const [, month, day, clock] = /^[IWEF](\d\d)(\d\d) ([\d:]{8}\.\d{3})/.exec(line) ?? [];
  const time = Date.parse(stamp ?? (clock ? `${year}-${month}-${day}T${clock}Z` : ''));
  return Number.isNaN(time) ? [time, line] : [time, rest.replace(/^([IWEF])\d{4} [\d:.]{15} +\d+ /, '$1 ')];
}

function logSection(view: ViewState, { title, text, note }: Log): HTMLElement {
  const year = new Date(view.trace.start).getUTCFullYear();
  const search = view.now.search.toLowerCase();
  let isLater = false;
  const lines = (text.trim() ? text.trimEnd().split('\n') : []).flatMap((line) => {
    const [time, rest] = stampOf(line, year);
    const isStamped = !Number.isNaN(time);
    if (isStamped) isLater = time > view.now.cursor;
    if (!rest.toLowerCase().includes(search)) return [];
    const row = div(isLater ? 'later' : '', isStamped && span('quiet', `${view.clock(time)} `), rest);
    if (isStamped && !isLater) row.dataset.time = String(time);
    return [row];
  });
  const empty = text.trim() ? 'No line matches.' : !note && 'Nothing was logged.';
  const body = lines.length > 0 ? element('pre', {}, ...lines) : empty && nothing(empty);
  return div('', div('hunk', title), body, note && nothing(note));
}

const logs: Panel = (view, lane) =>
  lane.logs.length > 0
    ? div('', ...lane.logs.map((log) => logSection(view, log)))
    : nothing(lane.missing?.logs ?? 'It has no logs.');

const panels: Record<Tab, Panel> = { Changes: changes, Object: object, Events: events, Logs: logs };

type Details = [head: HTMLElement[], body?: HTMLElement];

function stepDetails(view: ViewState, { type, title, from, to, error }: Step): Details {
  const time =
    to === undefined
      ? `from ${view.clock(from)}, and still running at the failure`
      : `${view.clock(from)} – ${view.clock(to)}`;
  return [
    [div('subject', element('h2', {}, span('kind', type), title), div('quiet', time))],
    error === undefined ? undefined : element('pre', { className: 'alarm' }, error),
  ];
}

function laneDetails(view: ViewState, lane: Lane): Details {
  const { cursor, tab } = view.now;
  const found = stateIndexAt(lane, cursor);
  const index = Math.max(0, found);
  const { label = '', tone = 'plain', time = 0 } = lane.states[index] ?? {};
  const isGone = lane.deletedAt !== undefined && cursor >= lane.deletedAt;
  const unrecorded = lane.missing?.object ? 'could not be read' : 'read after the failure';
  const since = !lane.recorded ? unrecorded : `${found < 0 ? 'not until' : 'since'} ${view.clock(time)}`;

  const counts: Partial<Record<Tab, number>> = { Events: lane.events.length, Logs: lane.logs.length };
  const tabs = (Object.keys(panels) as Tab[]).map((name) =>
    button(counts[name] ? `${name} ${counts[name]}` : name, () => view.choose({ tab: name }), {
      role: 'tab',
      ariaSelected: String(name === tab),
    }),
  );
  const head = [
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
  ];
  return [head, panels[tab](view, lane, index)];
}

/** The chosen object at the cursor's moment, or the chosen step. */
export function details(view: ViewState): HTMLElement {
  const [head, panel] = [div(''), div('panel')];
  const search = element('input', { type: 'search', placeholder: 'Search the logs', ariaLabel: 'Search the logs' });
  search.oninput = () => view.choose({ search: search.value });
  const copy = button('Copy', () => {
    const say = (text: string) => () => (copy.textContent = text);
    // There is no clipboard on a page that is served over plain HTTP.
    void Promise.resolve()
      .then(() => navigator.clipboard.writeText(panel.innerText))
      .then(say('Copied'), say('Not allowed'));
  });

  let drawn = view.now;
  view.draw(['lane', 'step', 'cursor', 'tab', 'search'], () => {
    const { step, lane, tab } = view.now;
    const [parts, body]: Details = step ? stepDetails(view, step) : lane ? laneDetails(view, lane) : [[]];
    const top = drawn.lane === lane && drawn.tab === tab && drawn.step === step ? panel.scrollTop : 0;
    drawn = view.now;
    head.replaceChildren(...parts);
    panel.replaceChildren(body ?? '');
    panel.scrollTop = top;
    search.value = view.now.search;
    search.hidden = Boolean(step) || tab !== 'Logs';
    copy.textContent = 'Copy';

    const timeOf = (line: HTMLElement) => Number(line.dataset.time);
    const current = [...panel.querySelectorAll<HTMLElement>('[data-time]')]
      .sort((a, b) => timeOf(a) - timeOf(b))
      .at(-1);
    current?.classList.add('current');
    if (current) panel.scrollTop = current.offsetTop - panel.clientHeight / 2;
  });
  return div('details', head, div('panel-tools', search, copy), panel);
}
