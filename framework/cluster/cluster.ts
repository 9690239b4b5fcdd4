import type { ApiConstructor, ApiType, KubernetesObject, V1Pod } from '@kubernetes/client-node';
import type { GenericContainer } from 'testcontainers';
import * as v from 'valibot';
import type { ApiClient } from '../api/index.js';
import { type Access, type ClusterState, UndoGroup, type IpFamily, RestoringFetch } from '../cleanup/index.js';
import { aPath, type ManifestInput, manifestsFrom, readManifests } from '../manifests/index.js';
import type { AttachedContainer, ImageLoader, NodeProvider, Offers } from '../nodes/index.js';
import { aSelector, ipsOf, POD, type Selector } from '../objects/index.js';
import {
  anInput,
  aCommand,
  type Component,
  componentMetrics,
  type ExecOptions,
  type ExecResult,
  type Metrics,
  podParameters,
} from '../pods/index.js';
import { currentScope, type WaitOptions, within } from '../scope/index.js';
import { checkArguments, is, mapOf, optionsOf, SetupError, waitOptions } from '../text/index.js';
import { countOptions, waitUntilPodsAreReady } from '../wait/index.js';
import type { Fetch, Query } from '../watch/index.js';
import {
  type Applied,
  type ApplyFileOptions,
  applyManifests,
  type ApplyOptions,
  type CreateOptions,
  createNamespace,
  type NamespaceOptions,
  readingOf,
} from './apply.js';
import { type BuildOptions, buildOptions, buildWith } from './build-image.js';
import { Namespace } from './namespace.js';
import {
  aCluster,
  aClusterQuery,
  aContainer,
  aNamespaceName,
  anActor,
  applyFileOptions,
  applyOptions,
  createOptions,
  withDefaultNamespace,
} from './parameters.js';
import { aKind, kindOf, type KindOrName, type ObjectOf } from './typed-kinds.js';

/** Whom `cluster.as()` acts as. */
export type Actor = { user: string; groups?: readonly string[] } | { serviceAccount: string; namespace: string };

interface DefaultNamespace {
  /** For objects that name none: `default` unless given. */
  namespace?: string;
}

/** A handle on a running cluster. What is made through it is undone when the current test ends, or on `close()`. */
export class Cluster {
  /** The kind cluster's name, or that of the kubeconfig's context. */
  readonly name: string;
  /** The version of Kubernetes, such as `1.34.3`. */
  readonly version: string;
  /** The IP families of pods and Services, with the primary one first. */
  readonly ipFamilies: readonly IpFamily[];
  /** The nodes that the cluster had when it was opened. */
  readonly nodeNames: readonly string[];
  /** A kubeconfig for kubectl and other programs. */
  readonly kubeconfigPath: string;
  /** The folder of the cluster's locks and undo log, which is the same in every process. */
  readonly stateDir: string;
  /** Sends raw JSON requests. What it changes is not undone. */
  readonly client: ApiClient;
  /** Reaches the nodes, on a kind cluster of this machine. */
  readonly provider: NodeProvider | undefined;
  /** What tests can do here beyond using the API. */
  readonly offers: Readonly<Offers>;
  readonly #access: Access;
  readonly #close: () => Promise<void>;
  readonly #root: Cluster;

  /** @internal */
  constructor(access: Access, close: () => Promise<void>, root?: Cluster) {
    const { state } = access;
    this.name = state.name;
    this.version = state.version;
    this.ipFamilies = state.ipFamilies;
    this.nodeNames = state.nodeNames;
    this.kubeconfigPath = state.kubeconfigPath;
    this.stateDir = state.stateDir;
    this.provider = state.provider;
    const isKind = state.provider !== undefined;
    this.offers = {
      images: state.images !== undefined,
      nodeShell: isKind,
      containers: isKind,
      disruption: state.allowDisruption ?? isKind,
    };
    this.client = access.client;
    this.#access = access;
    this.#close = close;
    this.#root = root ?? this;
    byClient.set(access.client, this.#root);
    states.set(this, state);
  }

  /** Any typed API of client-node. What it creates is not cleaned up, unless it is in one of the run's namespaces. */
  api<T extends ApiType>(api: ApiConstructor<T>): T {
    checkArguments('cluster.api', arguments, { api: is.callback });
    return this.client.typed(api);
  }

  /** A uniquely named namespace, ready for pods. */
  async createNamespace(options: NamespaceOptions = {}): Promise<Namespace> {
    checkArguments('cluster.createNamespace', arguments, {
      options: optionsOf({ ...waitOptions, prefix: is.text, labels: mapOf(is.text), annotations: mapOf(is.text) }),
    });
    const access = this.#branch('the namespace');
    const name = await createNamespace(access, options);
    this.#announce(name, true);
    return new Namespace(this, name, access, this.#announce);
  }

  /** A handle on a namespace that exists. Closing it never deletes the namespace. */
  namespace(name: string): Namespace {
    checkArguments('cluster.namespace', arguments, { name: aNamespaceName });
    return new Namespace(this, name, this.#branch(`the handle on ${name}`), this.#announce);
  }

  /** The pods of a namespace that match the selector, or all of them if it is left out. */
  pods(namespace: string, ...[selector]: [] | [selector: Selector]): Fetch<V1Pod> {
    checkArguments('cluster.pods', arguments, { namespace: aNamespaceName, selector: v.exactOptional(aSelector) });
    return this.fetch<V1Pod>({ ...POD, namespace, ...(selector && { selector }) });
  }

  /** A query for the object of this kind and name in any namespace, as in `get('Node', 'worker')`. */
  get<K extends KindOrName>(kind: K, name: string): Fetch<ObjectOf<K>> {
    checkArguments('cluster.get', arguments, { kind: aKind, name: is.name });
    return this.fetch({ ...kindOf(kind), name });
  }

  /** A query for the objects of this kind in any namespace that match the selector, or all of them if it is left out. */
  all<K extends KindOrName>(kind: K, ...[selector]: [] | [selector: Selector]): Fetch<ObjectOf<K>> {
    checkArguments('cluster.all', arguments, { kind: aKind, selector: v.exactOptional(aSelector) });
    return this.fetch({ ...kindOf(kind), ...(selector && { selector }) });
  }

  /** A query for objects of any kind. Without a `namespace`, it covers all of them. */
  fetch<T extends KubernetesObject = KubernetesObject>(query: Query): Fetch<T> {
    checkArguments('cluster.fetch', arguments, { query: aClusterQuery });
    return new RestoringFetch<T>(this.#access, query);
  }

  /** Server-side apply of YAML, JSON or objects. */
  async apply<T = KubernetesObject>(
    input: ManifestInput,
    options: ApplyOptions & DefaultNamespace = {},
  ): Promise<Applied<T>> {
    checkArguments('cluster.apply', arguments, { input: v.unknown(), options: withDefaultNamespace(applyOptions) });
    return applyManifests(
      this.#access,
      await manifestsFrom(input, readingOf(this.#access, options)),
      this.#destination(options),
      options,
    );
  }

  /** The same for a file, a folder or a kustomize folder. */
  async applyFile<T = KubernetesObject>(
    path: string | URL,
    options: ApplyFileOptions & DefaultNamespace = {},
  ): Promise<Applied<T>> {
    checkArguments('cluster.applyFile', arguments, { path: aPath, options: withDefaultNamespace(applyFileOptions) });
    const manifests = await readManifests(path, readingOf(this.#access, options));
    return applyManifests(this.#access, manifests, this.#destination(options), options);
  }

  /** As `apply`, but an object that exists is an `ApiError` with code 409. */
  async create<T = KubernetesObject>(
    input: ManifestInput,
    options: CreateOptions & DefaultNamespace = {},
  ): Promise<Applied<T>> {
    checkArguments('cluster.create', arguments, { input: v.unknown(), options: withDefaultNamespace(createOptions) });
    const manifests = await manifestsFrom(input, readingOf(this.#access, options));
    return applyManifests(this.#access, manifests, this.#destination(options), options, 'create');
  }

  /** The same cluster, as a user or ServiceAccount sees it. Clean-up still runs as the kubeconfig's own user. */
  as(actor: Actor): Cluster {
    checkArguments('cluster.as', arguments, { actor: anActor });
    const identity =
      'user' in actor ? actor : { user: `system:serviceaccount:${actor.namespace}:${actor.serviceAccount}` };
    const access = { ...this.#branch(`the handle of ${identity.user}`), identity, client: this.client.as(identity) };
    return new Cluster(access, () => access.undos.close().finally(() => access.client.close()), this.#root);
  }

  /** Reads the Prometheus metrics of a part of the control plane, or of a kubelet. */
  async metrics(component: Component, options?: WaitOptions): Promise<Metrics> {
    checkArguments('cluster.metrics', arguments, podParameters.componentMetrics);
    return componentMetrics(this.client, component, options);
  }

  /** The `provider`, or a `SetupError` if there is none. */
  nodeProvider(): NodeProvider {
    checkArguments('cluster.nodeProvider', arguments, {});
    if (this.provider) return this.provider;
    throw new SetupError(
      `this needs access to the nodes, and ${this.name} is not a kind cluster on this machine`,
      'use startCluster(), or skip the test there with needs: { nodeShell: true } or { containers: true }',
    );
  }

  /** Loads or pushes a local image for the nodes. Resolves with a reference that changes with the content. */
  async loadImage(image: string): Promise<string> {
    checkArguments('cluster.loadImage', arguments, { image: is.name });
    return this.#images().loadImage(image);
  }

  /** Builds an image from a folder and loads or pushes it. Resolves with a reference that changes with the content. */
  async buildImage(folder: string | URL, options: BuildOptions): Promise<string> {
    checkArguments('cluster.buildImage', arguments, { folder: aPath, options: buildOptions });
    return buildWith(this.#images(), folder, options);
  }

  /** The image for `fixtureContainer`. */
  async fixtureImage(): Promise<string> {
    checkArguments('cluster.fixtureImage', arguments, {});
    return this.#images().fixtureImage();
  }

  /** Runs a program on a node, with no shell in between. A non-zero exit is a result, not an error. */
  async execOnNode(
    node: string,
    argv: readonly string[],
    options: Omit<ExecOptions, 'container'> = {},
  ): Promise<ExecResult> {
    checkArguments('cluster.execOnNode', arguments, {
      node: is.name,
      argv: aCommand,
      options: optionsOf({ ...waitOptions, stdin: anInput }),
    });
    const provider = this.nodeProvider();
    return within(`exec ${argv[0]} on ${node}`, options, (signal) =>
      provider.exec(node, [...argv], { stdin: options.stdin, signal }),
    );
  }

  /** Starts a testcontainers container on the nodes' network. */
  async attach(container: GenericContainer): Promise<AttachedContainer> {
    checkArguments('cluster.attach', arguments, { container: aContainer });
    const provider = this.nodeProvider();
    let starting: ReturnType<NodeProvider['attach']> | undefined = undefined;
    const resource = this.#access.undos.add('remove the attached container', () =>
      starting?.then(
        (started) => started.close(),
        () => undefined,
      ),
    );
    starting = provider.attach(container);
    const started = await starting;
    return { ...resource, container: started.container, ips: started.ips };
  }

  /** Undoes what was made through this handle, and waits for its namespaces to be gone. */
  async close(): Promise<void> {
    checkArguments('cluster.close', arguments, {});
    return this.#close();
  }

  /** The same as `close()`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #images(): ImageLoader {
    const { images } = this.#access.state;
    if (images) return images;
    throw new SetupError(
      `no image can reach ${this.name}, which is not a kind cluster on this machine`,
      "give --registry or --fixture-image, or images.push in kubeproof's config file",
    );
  }

  #branch(name: string): Access {
    return { ...this.#access, undos: new UndoGroup(name, this.#access.undos) };
  }

  #destination({ namespace = 'default' }: DefaultNamespace) {
    return { namespace, only: false, onNamespace: this.#announce };
  }

  readonly #announce = (name: string, isNew?: boolean) =>
    currentScope().emit({ type: 'namespace', name, cluster: this.#root, isNew });
}

const byClient = new WeakMap<ApiClient, Cluster>();

const states = new WeakMap<Cluster, ClusterState>();

/** For the layers that need to know what the run has made. */
export function stateOf(cluster: Cluster): ClusterState {
  const state = states.get(clusterOf(cluster.client) ?? cluster);
  if (!state) throw new TypeError('expected a Cluster from startCluster() or connectCluster()');
  return state;
}

/** The cluster that a Fetch's `api` belongs to. */
export function clusterOf(api: ApiClient): Cluster | undefined {
  return byClient.get(api);
}

/** Waits for the pods to be ready. Resolves with every IP of each, by pod name, primary first. */
export async function podIPsFor(
  cluster: Cluster,
  namespace: string,
  selector: Selector,
  options?: Parameters<typeof waitUntilPodsAreReady>[1],
): Promise<string[]> {
  checkArguments('podIPsFor', arguments, {
    cluster: aCluster,
    namespace: aNamespaceName,
    selector: aSelector,
    options: countOptions,
  });
  const pods = await waitUntilPodsAreReady(cluster.pods(namespace, selector), options);
  return pods.flatMap(ipsOf);
}
