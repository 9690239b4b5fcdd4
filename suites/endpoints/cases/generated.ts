// Random changes to four scripted pods, their Service and its slices, with the oracle as the only judge.
import type { Arbitrary } from 'fast-check';
import { isFinished, isPodReady } from 'kubeproof';
import type { DefineScenario, TestContext } from 'kubeproof/mocha';
import {
  addScriptedNode,
  generatedScenarios,
  ScriptedPods,
  withoutKubeProxy,
  type FastCheck,
  type ScriptedPod,
} from '../../support/index.js';
import { JudgedService, type ServiceOptions } from '../support/judged-service.js';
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

// The shortest and the longest names, the least and the largest numbers, and each field left out.
const longest = (length: number) => 'n'.padEnd(length, 'x');
const boundaryServices = [
  {},
  { name: 'w' },
  { name: longest(63) },
  { clusterIP: 'None' },
  { clusterIP: 'None', ports: [] },
];
const noPorts = { ports: [] };
const boundaryChanges = [
  { ports: [{ port: 1 }] },
  { ports: [{ port: 65_535, targetPort: 0 }] },
  { ports: [{ name: longest(63), port: 1, protocol: 'SCTP', targetPort: 65_535, appProtocol: 'h' }] },
  { ports: [{ ...http, targetPort: longest(15) }] },
  { ports: [{ ...http, targetPort: 'web' }] },
  noPorts,
  { selector: { tier: '' } },
  { selector: { tier: null } },
  { publishNotReadyAddresses: null },
];
const boundaryPods: ScriptedPod[] = [
  { ports: [{ name: 'web', containerPort: 1 }] },
  { ports: [{ name: longest(15), containerPort: 65_535 }] },
  { ports: [], sidecarPorts: [{ name: 'web', containerPort: 8080 }] },
  { labels: { app: 'web', tier: '' } },
  { labels: {} },
  { hostname: '' },
  { hostname: longest(63) },
  { families: [] },
  { phase: 'Pending', ready: false },
];

/** Any sequence is valid, so shrinking may drop any step: one on a pod that does not exist does nothing. */
export function operationSequences(fc: FastCheck, atBoundaries = false): Arbitrary<Operation[]> {
  const pod = fc.constantFrom('a', 'b', 'c', 'd');
  const ordinary = fc.record({
    do: fc.constant('create'),
    pod,
    labels: fc.constantFrom({ app: 'web' }, { app: 'web' }, { app: 'next' }),
    ports: fc.constantFrom(...portChoices),
    subdomain: fc.constantFrom('other', 'web'),
    ready: fc.boolean(),
    families: fc.constantFrom(['IPv4', 'IPv6'], ['IPv6', 'IPv4'], ['IPv4'], ['IPv6']),
  });
  const create: Arbitrary<Operation> = atBoundaries
    ? fc.tuple(ordinary, fc.constantFrom(...boundaryPods)).map(([usual, unusual]) => ({ ...usual, ...unusual }))
    : ordinary;
  const changes: object[] = [...serviceChanges, ...(atBoundaries ? boundaryChanges : [])];
  const onPod = fc.record({ do: fc.constantFrom('flip readiness', 'relabel', 'delete', 'finish', 'remove'), pod });
  const update = fc.record({ do: fc.constant('update'), spec: fc.constantFrom(...changes) });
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

interface Plan {
  service: ServiceOptions;
  operations: Operation[];
}

const ordinaryPlans = (fc: FastCheck): Arbitrary<Plan> =>
  operationSequences(fc).map((operations) => ({ service: {}, operations }));

export function boundaryPlans(fc: FastCheck): Arbitrary<Plan> {
  const service = fc.constantFrom<ServiceOptions[]>(...boundaryServices);
  return fc.record({ service, operations: operationSequences(fc, true) }).map(({ service, operations }) => {
    // Only a headless Service may have no port.
    const isValid = (step: Operation) => !!service.clusterIP || step.do !== 'update' || step.spec !== noPorts;
    const underItsName = (step: Operation) =>
      step.do === 'create' && step.subdomain === 'web' ? { ...step, subdomain: service.name ?? 'web' } : step;
    return { service, operations: operations.filter(isValid).map(underItsName) };
  });
}

function describePlan({ service, operations }: Plan): string {
  const lines = operations.map(({ do: verb, ...rest }) => {
    const { pod, ...details } = rest as { pod?: string };
    return [verb, pod, Object.keys(details).length > 0 && JSON.stringify(details)].filter(Boolean).join(' ');
  });
  return [`${lines.length} steps on a Service with ${JSON.stringify(service)}`, ...lines].join('\n');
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
  const fetch = service.t.ns.get('Pod', operation.pod);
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
  const options = { describe: describePlan, seeds: settings.seeds, needs: { disruption: true } };
  const play = async (t: TestContext, { service, operations }: Plan) => {
    const pods = new ScriptedPods(t, await addScriptedNode(t));
    const web = await JudgedService.create(t, settings, { ...service, labels: withoutKubeProxy });

    for (const operation of operations) await perform(operation, web, pods);

    await web.obeysTheRules();
  };

  const title = 'follows generated operations';
  generatedScenarios(scenario, `${title} on a scripted node`, { ...options, arbitrary: ordinaryPlans }, play);
  // Each of these takes as long as an ordinary one, so the default run has only one.
  const atBoundaries = { ...options, seeds: settings.seeds.slice(0, 1), arbitrary: boundaryPlans };
  generatedScenarios(scenario, `${title} with boundary values`, atBoundaries, play);
}
