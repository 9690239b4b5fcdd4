// Random changes to four scripted pods, their Service and its slices, with the oracle as the only judge.
import type { Arbitrary } from 'fast-check';
import { isFinished, isPodReady } from 'kubeproof';
import type { DefineScenario } from 'kubeproof/mocha';
import {
  addScriptedNode,
  generatedScenarios,
  ScriptedPods,
  withoutKubeProxy,
  type ScriptedPod,
} from '../../support/index.js';
import { JudgedService } from '../support/judged-service.js';
import { podNamed } from '../support/pods.js';
import type { Settings } from '../support/settings.js';

export type Operation =
  | ({ do: 'create'; pod: string } & ScriptedPod)
  | { do: 'flip readiness' | 'finish' | 'relabel' | 'delete' | 'remove'; pod: string }
  | { do: 'update'; spec: object }
  | { do: 'edit slices' | 'delete slices' | 'check' };

const http = { name: 'http', port: 80 };

const serviceChanges = [
  { selector: { app: 'web' } },
  { selector: { app: 'next' } },
  { publishNotReadyAddresses: true },
  { publishNotReadyAddresses: false },
  { ipFamilyPolicy: 'SingleStack' },
  { ipFamilyPolicy: 'PreferDualStack' },
  { ports: [{ ...http, targetPort: 8080 }] },
  { ports: [{ ...http, targetPort: 'web' }] },
  {
    ports: [
      { ...http, targetPort: 'web' },
      { name: 'datagram', port: 53, protocol: 'UDP', targetPort: 'web' },
      { name: 'fixed', port: 81, targetPort: 8081 },
    ],
  },
];

const portChoices = [
  [{ name: 'web', containerPort: 8080 }],
  [{ name: 'web', containerPort: 9090 }],
  [{ name: 'web', containerPort: 5353, protocol: 'UDP' }],
  [],
];

/** Any sequence is valid, so shrinking may drop any step: one on a pod that does not exist does nothing. */
export function operationSequences(fc: typeof import('fast-check')): Arbitrary<Operation[]> {
  const pod = fc.constantFrom('a', 'b', 'c', 'd');
  const create = fc.record({
    do: fc.constant('create'),
    pod,
    labels: fc.constantFrom({ app: 'web' }, { app: 'web' }, { app: 'next' }),
    ports: fc.constantFrom(...portChoices),
    subdomain: fc.constantFrom('other', 'web'),
    ready: fc.boolean(),
    families: fc.constantFrom(['IPv4', 'IPv6'], ['IPv6', 'IPv4'], ['IPv4'], ['IPv6']),
  });
  const onPod = fc.record({ do: fc.constantFrom('flip readiness', 'relabel', 'delete', 'finish', 'remove'), pod });
  const update = fc.record({ do: fc.constant('update'), spec: fc.constantFrom(...serviceChanges) });
  const pause = fc.record({ do: fc.constantFrom('check', 'check', 'edit slices', 'delete slices') });
  const step = fc.oneof(
    { arbitrary: create, weight: 3 },
    { arbitrary: onPod, weight: 5 },
    { arbitrary: update, weight: 3 },
    { arbitrary: pause, weight: 2 },
  );
  const opening = fc.array(create, { maxLength: 8, size: 'max' });
  return fc.tuple(opening, fc.array(step, { maxLength: 50, size: 'max' })).map((parts) => parts.flat());
}

function describeOperations(operations: Operation[]): string {
  const lines = operations.map(({ do: verb, ...rest }) => {
    const { pod, ...details } = rest as { pod?: string };
    return [verb, pod, Object.keys(details).length > 0 && JSON.stringify(details)].filter(Boolean).join(' ');
  });
  return [`${lines.length} steps`, ...lines].join('\n');
}

/** Most steps do not wait for the controllers, so that several changes meet in one sync. */
async function perform(operation: Operation, service: JudgedService, pods: ScriptedPods): Promise<unknown> {
  if ('pod' in operation) return performOnPod(operation, service, pods);
  if (operation.do === 'update') return service.update(operation.spec);

  await service.obeysTheRules();
  if (operation.do === 'edit slices') return service.fetches.slices.patch({ endpoints: [], ports: [{ port: 1 }] });
  if (operation.do === 'delete slices') return service.fetches.slices.delete();
  return undefined;
}

async function performOnPod(operation: Operation & { pod: string }, service: JudgedService, pods: ScriptedPods) {
  const fetch = podNamed(service.t.ns, operation.pod);
  if (operation.do === 'create') {
    await fetch.delete({ gracePeriodSeconds: 0 });
    return pods.create(operation.pod, operation);
  }

  const [pod] = await fetch.list();
  if (!pod) return;
  switch (operation.do) {
    case 'flip readiness':
      return isFinished(pod) ? undefined : pods.report(operation.pod, { ready: !isPodReady(pod) });
    case 'finish':
      await pods.report(operation.pod, { ready: false, phase: 'Failed' });
      return isPodReady(pod) ? undefined : service.resync();
    case 'relabel':
      return fetch.patch({ metadata: { labels: { app: pod.metadata?.labels?.app === 'web' ? 'next' : 'web' } } });
    case 'delete':
      return fetch.delete();
    case 'remove':
      return fetch.delete({ gracePeriodSeconds: 0 });
  }
}

export function generatedCases(scenario: DefineScenario, settings: Settings): void {
  const options = {
    arbitrary: operationSequences,
    describe: describeOperations,
    seeds: settings.seeds,
    needs: { disruption: true },
  };

  generatedScenarios(scenario, 'follows generated operations on a scripted node', options, async (t, operations) => {
    const pods = new ScriptedPods(t, await addScriptedNode(t));
    const web = await JudgedService.create(t, settings, { labels: withoutKubeProxy });

    for (const operation of operations) await perform(operation, web, pods);

    await web.obeysTheRules();
  });
}
