import type { KubernetesObject } from '@kubernetes/client-node';
import { type KindRef, UnknownKindError } from '../../api/index.js';
import type { Cluster } from '../../cluster/index.js';
import type { Scope } from '../../scope/index.js';
import { type Change, Fetch, type Observation, observe } from '../../watch/index.js';
import type { Gaps } from './gaps.js';
import { PodLogs } from './pod-logs.js';
import { Recording } from './recording.js';
import { firstKinds, kindsRelatedTo } from './related-kinds.js';

export type WatchedCluster = Pick<Cluster, 'name' | 'client' | 'provider'>;

// A test may act through a client of its own, which makes no steps.
const longestIdle = 100;

/** Follows one test's namespaces in one cluster, on the watches that its waits use too. */
export class ClusterRecorder {
  readonly namespaces = new Set<string>();
  readonly recording: Recording;
  readonly logs: PodLogs;
  private readonly observations = new Map<string, Observation<KubernetesObject>>();
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(
    readonly cluster: WatchedCluster,
    private readonly test: Scope,
    signal: AbortSignal,
    private readonly gaps: Gaps,
  ) {
    this.recording = new Recording(gaps);
    this.logs = new PodLogs(cluster.client, signal, gaps);
  }

  follow(namespace: string): void {
    this.namespaces.add(namespace);
    this.timer ??= setTimeout(() => this.begin(), longestIdle).unref();
  }

  /** Opens the watches, unless the test is over. Until it does something, they would only slow it down. */
  begin(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.test.signal.aborted) return;
    for (const namespace of this.namespaces) for (const kind of firstKinds) this.watch(kind, namespace);
  }

  /** Nodes matter to the story only once a fault is in it. */
  followNodes(): void {
    this.watch({ apiVersion: 'v1', kind: 'Node' });
  }

  stop(): void {
    this.stopped = true;
    for (const observation of this.observations.values()) observation.close();
  }

  private watch(kind: KindRef, namespace?: string): void {
    const what = `${kind.kind} (${kind.apiVersion})${namespace ? ` in ${namespace}` : ''}`;
    if (this.stopped || this.observations.has(what)) return;
    const observation = observe(new Fetch(this.cluster.client, { ...kind, namespace }), {
      onChanges: (changes) => changes.forEach((change) => this.take(change)),
      onError: (error) => {
        // An owner reference may name any kind at all.
        if (!(error instanceof UnknownKindError)) this.gaps.add(`the history of ${what}: ${error.message}`);
      },
    });
    this.observations.set(what, observation);
  }

  private take({ type, object, time }: Change<KubernetesObject>): void {
    const biography = this.recording.add(object, time, true);
    if (type === 'deleted') this.recording.remove(object, time);
    // Clean-up deletes every pod, and nobody will ask for those logs.
    if (this.test.signal.aborted) return;

    if (object.kind === 'Pod' && type !== 'added') this.logs.notice(object, type === 'deleted');
    const namespace = object.metadata?.namespace;
    if (namespace && biography && biography.states.length === 1) {
      for (const kind of kindsRelatedTo(object)) this.watch(kind, kind.kind === 'Node' ? undefined : namespace);
    }
  }
}
