import type { CoreV1Event, V1ContainerStatus, V1Node, V1Pod } from '@kubernetes/client-node';
import {
  hasCondition,
  nameOf,
  record,
  uidOf,
  waitUntil,
  waitUntilDeleted,
  waitUntilReady,
  type Cluster,
  type Fetch,
  type History,
  type Probe,
} from 'kubeproof';
import type { TestContext, TestOptions } from 'kubeproof/mocha';
import { isLabelled, validationOf, type RepairMode, type RepairSettings } from '../oracle/observation.js';
import { modesOf, type Driver, type RepairSystem } from './driver.js';
import { RepairObserver } from './observer.js';
import { WORKLOAD, WorkloadFactory } from './workloads.js';

/** A test. It starts with the plugin out of the chain, and ends with the oracle's verdict on all that happened. */
export interface Case extends TestOptions {
  title: string;
  /** It disturbs the whole node. */
  disruptive?: boolean;
  /** The modes that the system must have. */
  modes?: RepairMode[];
  /** Why the case does not fit this system. */
  skip?: string | false;
  /** The known bugs that it provokes, if the system has them. */
  provokes?: string[];
  run: (race: Race) => Promise<void>;
}

/** The mode for a case that needs broken pods to give way to working ones, no matter how. */
export function mendingMode(driver: Driver): RepairMode {
  return modesOf(driver).includes('repair') ? 'repair' : 'delete';
}

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

/** The Ready nodes, workers first: on a busy machine, pods beside the API server start several times slower. */
async function usableNodes(cluster: Cluster): Promise<string[]> {
  const nodes = await cluster.all('Node').list();
  const rank = (node: V1Node) => Number(CONTROL_PLANE in (node.metadata?.labels ?? {}));
  return nodes
    .filter((node) => hasCondition(node, 'Ready') && !node.spec?.unschedulable)
    .filter((node) => (node.spec?.taints ?? []).every(({ key }) => key === CONTROL_PLANE))
    .sort((a, b) => rank(a) - rank(b))
    .map(nameOf);
}

export interface RaceOptions {
  driver: Driver;
  patience: number;
  probe: () => Promise<Probe>;
}

/** How long a controller is given to do something that it should not. */
const QUIET_PERIOD = 3_000;

/** One test's repair system, and the waits that the cases are written in. */
export class Race {
  readonly create: WorkloadFactory;
  readonly events: Fetch<CoreV1Event>;
  readonly observer: RepairObserver;
  private readonly deletedByTest: string[] = [];

  private constructor(
    readonly t: TestContext,
    readonly options: RaceOptions,
    readonly system: RepairSystem,
    readonly history: History<V1Pod>,
    readonly node: string,
    readonly otherNode: string | undefined,
  ) {
    this.create = new WorkloadFactory(t, system, options.driver.contract, node);
    this.events = t.ns.all('Event');
    const { deletedByTest } = this;
    this.observer = new RepairObserver({
      ...options,
      ns: t.ns,
      node,
      system,
      history,
      events: this.events,
      deletedByTest,
    });
  }

  static async open(t: TestContext, options: RaceOptions): Promise<Race> {
    const [node, otherNode] = await usableNodes(t.cluster);
    if (!node) throw new Error('no node is Ready, schedulable and free of taints');
    const system = await options.driver.open(t, node);
    return new Race(t, options, system, await record(t.ns.pods(WORKLOAD)), node, otherNode);
  }

  /** Resolves once the plugin is in the chain and the controller runs. */
  async start(settings: RepairSettings, { acrossNamespaces = false } = {}): Promise<void> {
    await (acrossNamespaces ? this.system.startAcrossNamespaces?.(settings) : this.system.start(settings));
    await this.ready(this.system.agents);
    this.observer.settings = settings;
  }

  /** Does something that restarts the controller, and so resets its counter. */
  async restarting<T>(restart: () => Promise<T>): Promise<T> {
    this.observer.counterWasReset = true;
    const result = await restart();
    await this.ready(this.system.agents);
    return result;
  }

  /** Deletes pods without the oracle blaming the controller for it. */
  async remove(pods: Fetch<V1Pod>): Promise<void> {
    this.deletedByTest.push(...(await pods.list()).map(uidOf));
    await pods.delete();
    await waitUntilDeleted(pods);
  }

  /** Kills the pod's sandbox, so that the kubelet makes another for the same pod, with a new network namespace. */
  async killSandbox(pod: V1Pod): Promise<void> {
    const ctr = async (...args: string[]) => {
      const { stdout, stderr, exitCode } = await this.t.cluster.execOnNode(this.node, [
        'ctr',
        '--namespace=k8s.io',
        ...args,
      ]);
      if (exitCode !== 0) throw new Error(`ctr ${args.join(' ')} on ${this.node} exited ${exitCode}: ${stderr.trim()}`);
      return stdout.split('\n').filter(Boolean);
    };
    const filter = `labels."io.kubernetes.pod.uid"==${uidOf(pod)},labels."io.cri-containerd.kind"==sandbox`;
    const [sandboxes, tasks] = await Promise.all([
      ctr('containers', 'list', '--quiet', filter),
      ctr('tasks', 'list', '--quiet'),
    ]);
    const sandbox = sandboxes.find((id) => tasks.includes(id));
    if (!sandbox) throw new Error(`pod ${nameOf(pod)} has no running sandbox on ${this.node}`);
    await ctr('tasks', 'kill', '--signal=SIGKILL', sandbox);
  }

  async podOnce(pods: Fetch<V1Pod>, description: string, check: (pod: V1Pod) => boolean): Promise<V1Pod> {
    const all = await waitUntil(pods, (found) => found.some(check), { description, timeout: this.options.patience });
    return all.find(check)!;
  }

  /** A pod whose validation has failed for want of redirection, in the way that a controller can see. */
  broken(pods: Fetch<V1Pod>): Promise<V1Pod> {
    const { exitCode } = this.options.driver.contract.validation;
    return this.podOnce(
      pods,
      `a pod's validation has exited ${exitCode}, and has been restarted`,
      (pod) => this.validationOf(pod)?.lastState?.terminated?.exitCode === exitCode,
    );
  }

  /** Waits out a whole run of the validation that begins after the call, and fails too. */
  async stillBroken(pods: Fetch<V1Pod>): Promise<V1Pod> {
    const { exitCode } = this.options.driver.contract.validation;
    const before = this.restartsOf(await pods.get());
    return this.podOnce(pods, `a later run of the pod's validation has exited ${exitCode} too`, (pod) => {
      const { state, lastState } = this.validationOf(pod) ?? {};
      const latest = state?.waiting?.reason === 'CrashLoopBackOff' ? lastState : state;
      return this.restartsOf(pod) > before && latest?.terminated?.exitCode === exitCode;
    });
  }

  async ready(pods: Fetch<V1Pod>, count = 1): Promise<V1Pod> {
    const [pod] = await waitUntilReady(pods, { count, failFast: false, timeout: this.options.patience });
    return pod!;
  }

  /** A pod whose validation has passed. */
  async validated(pods: Fetch<V1Pod>): Promise<V1Pod> {
    const passed = (pod: V1Pod) => this.validationOf(pod)?.state?.terminated?.exitCode === 0;
    return this.podOnce(pods, "a pod's validation has passed", passed);
  }

  async gone(pods: Fetch<V1Pod>): Promise<void> {
    await waitUntilDeleted(pods, { timeout: this.options.patience });
  }

  /** The pod stays, and stays unlabelled. */
  async leftAlone({ metadata }: V1Pod): Promise<void> {
    const { contract } = this.options.driver;
    await this.history.holdsFor(
      QUIET_PERIOD,
      (pods) =>
        pods.some(
          (pod) => uidOf(pod) === metadata?.uid && !pod.metadata?.deletionTimestamp && !isLabelled(pod, contract),
        ),
      { description: `pod ${metadata?.name} stays, and stays unlabelled` },
    );
  }

  validationOf(pod: V1Pod): V1ContainerStatus | undefined {
    return validationOf(pod, this.options.driver.contract);
  }

  /** The kubelet may count from zero again in a new sandbox. Across one, use `failuresOf`. */
  restartsOf(pod: V1Pod): number {
    return this.validationOf(pod)?.restartCount ?? 0;
  }

  /** How many runs of the pod's validation have been seen to fail for want of redirection. */
  async failuresOf(pod: V1Pod): Promise<number> {
    const { exitCode } = this.options.driver.contract.validation;
    const runs = (await this.history.changes())
      .filter(({ object }) => uidOf(object) === uidOf(pod))
      .map(({ object }) => this.validationOf(object))
      .flatMap((validation) => [validation?.state?.terminated, validation?.lastState?.terminated]);
    return new Set(runs.filter((run) => run?.exitCode === exitCode).map((run) => run?.containerID)).size;
  }
}
