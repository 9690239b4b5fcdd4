import type { Lane, Step } from '../trace/model.js';
import { button, div, element, span } from './element.js';
import { type Session, stateIndexAt, type Tab } from './session.js';
import { panels } from './tabs.js';

function stepDetails(session: Session, { type, title, from, to, error }: Step): HTMLElement[] {
  const time =
    to === undefined
      ? `from ${session.clock(from)}, and still running at the failure`
      : `${session.clock(from)} – ${session.clock(to)}`;
  return [
    div('subject', element('h2', {}, span('kind', type), title), div('quiet', time)),
    div('panel', error !== undefined && element('pre', { className: 'alarm' }, error)),
  ];
}

function laneDetails(session: Session, lane: Lane): HTMLElement[] {
  const { cursor, tab } = session.now;
  const found = stateIndexAt(lane, cursor);
  const index = Math.max(0, found);
  const { label = '', tone = 'plain', time = 0 } = lane.states[index] ?? {};
  const isGone = lane.deletedAt !== undefined && cursor >= lane.deletedAt;
  const since = !lane.recorded
    ? 'read after the failure'
    : `${found < 0 ? 'not until' : 'since'} ${session.clock(time)}`;

  const counts: Partial<Record<Tab, number>> = { Events: lane.events.length, Logs: lane.logs.length };
  const tabs = (Object.keys(panels) as Tab[]).map((name) =>
    button(counts[name] ? `${name} ${counts[name]}` : name, () => session.choose({ tab: name }), {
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
        span('quiet', isGone ? `gone at ${session.clock(lane.deletedAt ?? 0)}` : since),
        button('‹', () => session.stepThroughStates(-1), { ariaLabel: 'Previous state' }),
        span('', `${index + 1} of ${lane.states.length}`),
        button('›', () => session.stepThroughStates(1), { ariaLabel: 'Next state' }),
      ),
    ),
    element('div', { className: 'tabs', role: 'tablist' }, ...tabs),
    div('panel', panels[tab](session, lane, index)),
  ];
}

/** The chosen object at the cursor's moment, or the chosen step. */
export function details(session: Session): HTMLElement {
  const box = div('details');
  session.draw(['lane', 'step', 'cursor', 'tab'], () => {
    const { step, lane } = session.now;
    box.replaceChildren(...(step ? stepDetails(session, step) : lane ? laneDetails(session, lane) : []));
  });
  return box;
}
