import type { CoreV1Event, V1Pod, V1SubjectAccessReview } from '@kubernetes/client-node';
import {
  ipsOf,
  isServing,
  nameOf,
  overloadDuring,
  type Cluster,
  type Fetch,
  type History,
  type Namespace,
  type Probe,
} from 'kubeproof';
import { overloadThroughout, pollFindings, type Finding } from '../../support/index.js';
import { judgeCall, judgeCniRepair, PERMISSIONS } from '../oracle/index.js';
import type { RepairCount, RepairObservation, RepairSettings } from '../oracle/observation.js';
import type { CniRaceDriver, RepairSystem } from './driver.js';
import { WORKLOAD } from './workloads.js';

interface Sources {
  ns: Namespace;
  node: string;
  driver: CniRaceDriver;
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
  #access?: RepairObservation['access'];
  readonly #calls: NonNullable<RepairObservation['calls']> = [];
  readonly #inDoubt: Finding[] = [];
  readonly #openedAt = Date.now();

  constructor(private readonly sources: Sources) {}

  async noteAccess(): Promise<void> {
    this.#access = await accessOf(await this.sources.system.agents.get(), this.sources.ns);
  }

  /** Calls every serving pod, in each of its families. */
  async noteTraffic(): Promise<void> {
    const { ns, probe, system } = this.sources;
    const serving = (await ns.pods(WORKLOAD).list()).filter(isServing);
    if (serving.length === 0) return;
    const client = await probe();
    const began = Date.now();
    const calls = await callsTo(serving, client, system);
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
  async findingsSoFar(reports: Pick<RepairObservation, 'counts' | 'events'> = {}): Promise<Finding[]> {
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

  /** The findings on pods, traffic, permissions, events and the counter. */
  async verdict(): Promise<Finding[]> {
    const { ns, driver, system, events } = this.sources;
    if (!this.settings) throw new Error('the test never started the repair system, so there is nothing to judge');
    await this.noteTraffic();
    const agent = await system.agents.get();
    const look = async () => {
      const counts = this.counterWasReset ? undefined : await countsOf(ns.cluster, agent, driver);
      return this.findingsSoFar({ counts, events: await events.list() });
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
  const targets = pods.flatMap((pod) => ipsOf(pod).map((ip) => ({ pod: nameOf(pod), ip })));
  const urls = targets.map(({ ip }) => `http://${ip.includes(':') ? `[${ip}]` : ip}:8080/`);
  const results = await probe.call(urls, { count: 1, timeout: 10_000 });
  return targets.map((target, index) => {
    const call = results[index]!;
    const error = call.error ?? (call.pod === target.pod ? undefined : `${call.pod} answered instead`);
    return { ...target, error, redirected: error === undefined && system.isRedirected(call) };
  });
}

async function countsOf(cluster: Cluster, agent: V1Pod, { counter }: CniRaceDriver): Promise<RepairCount[]> {
  const { samples } = await cluster.namespace(agent.metadata?.namespace ?? '').metrics(agent, counter.port);
  return samples
    .filter(({ name }) => name === counter.name)
    .map(({ labels: { type = '', result = '' }, value }) => ({ type, result, value }));
}

/** Asks the API server what the agent's account may do in `ns`. */
function accessOf(agent: V1Pod, ns: Namespace): Promise<RepairObservation['access']> {
  const home = agent.metadata?.namespace;
  const user = `system:serviceaccount:${home}:${agent.spec?.serviceAccountName}`;
  const groups = ['system:serviceaccounts', `system:serviceaccounts:${home}`, 'system:authenticated'];
  const review = async (permission: string) => {
    const [verb, resource, subresource] = permission.split(/[ /]/);
    const where = resource === 'nodes' ? { name: agent.spec?.nodeName } : { namespace: ns.name };
    const body = { spec: { user, groups, resourceAttributes: { verb, resource, subresource, ...where } } };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    const { status } = await ns.cluster.client.request<V1SubjectAccessReview>({ method: 'POST', path, body });
    return { permission, allowed: status?.allowed === true };
  };
  return Promise.all(PERMISSIONS.map(review));
}
