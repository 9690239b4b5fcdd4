import type { CoreV1Event, V1Pod, V1SubjectAccessReview } from '@kubernetes/client-node';
import {
  ipsOf,
  isServing,
  nameOf,
  overloadDuring,
  SetupError,
  step,
  uidOf,
  type Cluster,
  type Fetch,
  type History,
  type Namespace,
  type Probe,
} from 'kubeproof';
import { overloadThroughout, pollFindings, type Finding } from '../../support/index.js';
import { judgeCall, judgeCniRepair, permissionsToCheck } from '../oracle/index.js';
import {
  PERMISSION,
  type RepairCount,
  type RepairFinding,
  type RepairObservation,
  type RepairSettings,
} from '../oracle/observation.js';
import type { Driver, RepairSystem } from './driver.js';
import { WORKLOAD } from './workloads.js';

interface Sources {
  ns: Namespace;
  node: string;
  driver: Driver;
  system: RepairSystem;
  history: History<V1Pod>;
  events: Fetch<CoreV1Event>;
  deletedByTest: string[];
  patience: number;
  probe: () => Promise<Probe>;
}

const REPORTING_LAG = 10_000;

/** Gathers what one test showed, and puts it before the oracle. */
export class RepairObserver {
  /** Absent until the controller has started: before that, nothing is its fault. */
  settings?: RepairSettings;
  counterWasReset = false;
  /** The controller serves other namespaces too, and its counter says which. */
  sharesCounter = false;
  /** Most controllers write an event after the act, and a crash may come between the two. */
  eventsMayBeLost = false;
  #access?: RepairObservation['access'];
  readonly #calls: NonNullable<RepairObservation['calls']> = [];
  readonly #inDoubt: Finding[] = [];
  readonly #openedAt = Date.now();

  constructor(private readonly sources: Sources) {}

  async noteAccess(): Promise<void> {
    const { system, ns, driver } = this.sources;
    this.#access = await accessOf(await system.agents.get(), ns, permissionsToCheck(driver.contract));
  }

  /** Calls every serving pod, in each family that the system is set up for. */
  async noteTraffic(): Promise<void> {
    const { ns, probe, system } = this.sources;
    const serving = (await ns.pods(WORKLOAD).list()).filter(isServing);
    if (serving.length === 0) return;
    const client = await probe();
    const began = Date.now();
    const title = `call each serving pod in ${(system.families ?? ns.cluster.ipFamilies).join(' and ')}`;
    const calls = await step(title, () => callsTo(serving, client, system));
    const overload = overloadDuring(began, Date.now());
    // A busy machine may keep an answer from coming, but cannot change the way that one came.
    const isInDoubt = ({ error }: { error?: string }) => overload !== undefined && error !== undefined;
    this.#calls.push(...calls.filter((call) => !isInDoubt(call)));
    this.#inDoubt.push(
      ...calls
        .filter(isInDoubt)
        .flatMap(judgeCall)
        .map((finding) => ({ ...finding, overload })),
    );
  }

  /** Asks the controller nothing, so it works at any time. */
  async findingsSoFar(reports: Pick<RepairObservation, 'counts' | 'events'> = {}): Promise<RepairFinding[]> {
    if (!this.settings) return [];
    const { driver, node, history, deletedByTest, patience } = this.sources;
    const findings = judgeCniRepair({
      contract: driver.contract,
      settings: this.settings,
      nodes: [node],
      changes: await history.changes(),
      deletedByTest,
      calls: this.#calls,
      access: this.#access,
      ...reports,
    });
    // A repair shows only at the pod's next restart, so it needs a long stretch of calm.
    const overload = overloadThroughout(Math.max(this.#openedAt, Date.now() - patience), Date.now(), patience / 2);
    return [...findings.map((one) => (one.rule === 'dealt-with' ? { ...one, overload } : one)), ...this.#inDoubt];
  }

  /** An agent that does not run because its sandbox cannot be made, as when its own plugin stands in the way. */
  async agentFindings(): Promise<Finding[]> {
    const { ns, system } = this.sources;
    const isRunning = ({ status }: V1Pod) => status?.containerStatuses?.some(({ state }) => state?.running);
    const findings = (await system.agents.list())
      .filter((agent) => !isRunning(agent))
      .map(async (agent) => {
        const fieldSelector = `involvedObject.uid=${uidOf(agent)},reason=FailedCreatePodSandBox`;
        const home = ns.cluster.namespace(agent.metadata?.namespace ?? '');
        const events = await home.fetch<CoreV1Event>({ apiVersion: 'v1', kind: 'Event', fieldSelector }).list();
        const timeOf = ({ lastTimestamp }: CoreV1Event) => new Date(lastTimestamp ?? 0).getTime();
        const latest = events.sort((a, b) => timeOf(a) - timeOf(b)).at(-1);
        return latest
          ? [{ rule: 'agent-starts', message: `agent ${nameOf(agent)} gets no sandbox: ${latest.message}` }]
          : [];
      });
    return (await Promise.all(findings)).flat();
  }

  /** The findings on pods, traffic, permissions, events and the counter. */
  async verdict(): Promise<Finding[]> {
    const { ns, driver, system, events } = this.sources;
    if (!this.settings) throw new Error('the test never started the repair system, so there is nothing to judge');
    await this.noteTraffic();
    const agent = await system.agents.get();
    // A counter of one mode need not be served while that mode is off.
    const { successesOf } = driver.counter;
    const hasCounts = !this.counterWasReset && (!successesOf || this.settings.modes.includes(successesOf));
    const look = async () => {
      const counts = hasCounts ? await countsOf(ns.cluster, agent, driver, this.sharesCounter && ns.name) : undefined;
      return this.findingsSoFar({ counts, events: this.eventsMayBeLost ? undefined : await events.list() });
    };
    // Events and the counter follow the act, and the counter cannot be watched.
    const mayLag = ({ rule }: Finding) => rule === 'event' || rule === 'counter';
    return pollFindings(look, { title: "the controller's events and counter", lag: REPORTING_LAG, mayLag });
  }
}

/** Calls each pod once at each of its addresses, from another pod. */
async function callsTo(
  pods: V1Pod[],
  probe: Probe,
  system: RepairSystem,
): Promise<NonNullable<RepairObservation['calls']>> {
  const { families = ['IPv4', 'IPv6'] } = system;
  const targets = pods.flatMap((pod) => {
    const ips = ipsOf(pod).filter((ip) => families.includes(ip.includes(':') ? 'IPv6' : 'IPv4'));
    if (ips.length > 0) return ips.map((ip) => ({ pod: nameOf(pod), ip }));
    const problem = `pod ${nameOf(pod)} has no address in the system's families, [${families.join(', ')}]`;
    throw new SetupError(problem, "have the driver's open() name a family of the cluster");
  });
  const urls = targets.map(({ ip }) => `http://${ip.includes(':') ? `[${ip}]` : ip}:8080/`);
  const results = await probe.call(urls, { count: 1, timeout: 10_000 });
  return targets.map((target, index) => {
    const call = results[index]!;
    const error = call.error ?? (call.pod === target.pod ? undefined : `${call.pod} answered instead`);
    return { ...target, error, redirected: error === undefined && system.isRedirected(call) };
  });
}

async function countsOf(
  cluster: Cluster,
  agent: V1Pod,
  { counter }: Driver,
  only: string | false,
): Promise<RepairCount[]> {
  const { samples } = await cluster.namespace(agent.metadata?.namespace ?? '').metrics(agent, counter.port);
  return samples
    .filter(({ name, labels }) => name === counter.name && (!only || labels.namespace === only))
    .map(({ labels: { type = '', result = '' }, value }) =>
      counter.successesOf ? { type: counter.successesOf, result: 'success', value } : { type, result, value },
    );
}

/** Asks the API server what the agent's account may do in `ns`. */
function accessOf(agent: V1Pod, ns: Namespace, permissions: string[]): Promise<RepairObservation['access']> {
  const home = agent.metadata?.namespace;
  const user = `system:serviceaccount:${home}:${agent.spec?.serviceAccountName}`;
  const groups = ['system:serviceaccounts', `system:serviceaccounts:${home}`, 'system:authenticated'];
  const review = async (permission: string) => {
    const [, verb, resource, group, subresource] = PERMISSION.exec(permission) ?? [];
    const where = resource === 'nodes' ? { name: agent.spec?.nodeName } : { namespace: ns.name };
    const body = { spec: { user, groups, resourceAttributes: { verb, group, resource, subresource, ...where } } };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    const { status } = await ns.cluster.client.request<V1SubjectAccessReview>({ method: 'POST', path, body });
    return { permission, allowed: status?.allowed === true };
  };
  return Promise.all(permissions.map(review));
}
