// Records what happens in a test's namespaces while it runs, in case it fails. A passing test must pay little, so the
// recorder joins the watches that the test's waits use too, opens none until the test does something, and keeps
// references to the objects instead of copies. It starts with pods and EndpointSlices, and adds a kind once an object
// points to it. Every other kind is read once, after the failure, by gather.ts.
import type { KubernetesObject, V1Pod } from '@kubernetes/client-node';
import { type KindRef, UnknownKindError } from '../../api/index.js';
import type { Cluster } from '../../cluster/index.js';
import { ENDPOINT_SLICE, ENDPOINTS, isKind, NODE, POD, SECRET, VOLUME_CLAIM } from '../../objects/index.js';
import type { Scope } from '../../scope/index.js';
import { type Change, Fetch, type Observation, observe } from '../../watch/index.js';
import { latest, type ObjectHistory } from '../trace/object-history.js';
import { type Gaps, limits } from './limits.js';
import { PodLogs } from './pod-logs.js';

/** Watched from the start. Each other kind is watched once an object points to it, since a watch costs a connection. */
const firstKinds: KindRef[] = [POD, ENDPOINT_SLICE];

function kindsUsedBy({ spec }: V1Pod): KindRef[] {
  const { volumes = [], initContainers = [], containers = [] } = spec ?? {};
  const usesSecret =
    volumes.some(({ secret, projected }) => secret ?? projected?.sources?.some((source) => source.secret)) ||
    [...initContainers, ...containers].some(
      ({ env, envFrom }) =>
        env?.some(({ valueFrom }) => valueFrom?.secretKeyRef) || envFrom?.some(({ secretRef }) => secretRef),
    );
  return [
    // A value that a pod has printed must stay masked after its Secret is changed or deleted.
    ...(usesSecret ? [SECRET] : []),
    ...(volumes.some(({ persistentVolumeClaim }) => persistentVolumeClaim) ? [VOLUME_CLAIM] : []),
  ];
}

function kindsRelatedTo(object: KubernetesObject): KindRef[] {
  const owners = (object.metadata?.ownerReferences ?? []).map(({ apiVersion, kind }) => ({ apiVersion, kind }));
  if (isKind(object, ENDPOINT_SLICE)) return [...owners, ENDPOINTS];
  return isKind(object, POD) ? [...owners, ...kindsUsedBy(object)] : owners;
}

/** The states of a cluster's objects. It keeps references and copies nothing, so that a passing test pays little. */
class HistoryStore {
  readonly objects = new Map<string, ObjectHistory>();
  private states = 0;

  constructor(private readonly gaps: Gaps) {}

  /** Returns the object's history, unless this state is known already or there is no room. */
  add(object: KubernetesObject, time: number, recorded: boolean): ObjectHistory | undefined {
    const { uid = '', name = '', namespace, resourceVersion } = object.metadata ?? {};
    const known = this.objects.get(uid);
    if (known && (!recorded || latest(known).metadata?.resourceVersion === resourceVersion)) return undefined;
    if (!known && this.objects.size >= limits.objects) {
      this.gaps.add(`only the first ${limits.objects} objects are in the trace`);
      return undefined;
    }

    const history = known ?? {
      uid,
      apiVersion: object.apiVersion,
      kind: object.kind ?? '',
      name,
      namespace,
      recorded,
      states: [],
      events: [],
      logs: [],
    };
    this.objects.set(uid, history);
    history.states.push({ time, object });
    const isFull = ++this.states > limits.states || history.states.length > limits.statesPerObject;
    if (isFull && history.states.length > 2) {
      // The first state and the latest ones say the most. But a first list of addresses would seem to last too long.
      history.states.splice(isKind(object, ENDPOINTS, ENDPOINT_SLICE) ? 0 : 1, 1);
      this.states--;
      this.gaps.add(`early states of a ${history.kind} that changed very often were dropped`);
    }
    return history;
  }

  remove({ metadata }: KubernetesObject, time: number): void {
    const history = this.objects.get(metadata?.uid ?? '');
    if (history) history.deletedAt ??= time;
  }
}

export type WatchedCluster = Pick<Cluster, 'name' | 'client' | 'provider'>;

// A test may act through a client of its own, which makes no steps.
const longestIdle = 100;

/** Follows one test's namespaces in one cluster, on the watches that its waits use too. */
export class ClusterRecorder {
  readonly namespaces = new Set<string>();
  readonly store: HistoryStore;
  readonly logs: PodLogs;
  private readonly observations = new Map<string, Observation>();
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(
    readonly cluster: WatchedCluster,
    private readonly test: Scope,
    signal: AbortSignal,
    private readonly gaps: Gaps,
  ) {
    this.store = new HistoryStore(gaps);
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
    this.watch(NODE);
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
    const history = this.store.add(object, time, true);
    if (type === 'deleted') this.store.remove(object, time);
    // Clean-up deletes every pod, and nobody will ask for those logs.
    if (this.test.signal.aborted) return;

    if (isKind(object, POD) && type !== 'added') this.logs.notice(object, type === 'deleted');
    const namespace = object.metadata?.namespace;
    if (namespace && history && history.states.length === 1) {
      for (const kind of kindsRelatedTo(object)) this.watch(kind, isKind(kind, NODE) ? undefined : namespace);
    }
  }
}
