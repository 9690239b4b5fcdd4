import type { ApiConstructor, ApiType, KubernetesObject, V1Pod } from '@kubernetes/client-node';
import type { GenericContainer } from 'testcontainers';
import type { ApiClient } from '../api/index.js';
import { type Access, UndoGroup, type IpFamily, RestoringFetch } from '../cleanup/index.js';
import { type ManifestInput, manifestsFrom, readManifests } from '../manifests/index.js';
import type { AttachedContainer, NodeProvider } from '../nodes/index.js';
import { ipsOf, type Selector } from '../objects/index.js';
import {
  assertArgv,
  type Component,
  componentMetrics,
  type ExecOptions,
  type ExecResult,
  type Metrics,
} from '../pods/index.js';
import { currentScope, type WaitOptions, within } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { waitUntilPodsAreReady } from '../wait/index.js';
import type { Fetch, Query } from '../watch/index.js';
import { type Applied, type ApplyFileOptions, applyManifests, type ApplyOptions, readingOf } from './apply.js';
import { createNamespace, type NamespaceOptions } from './apply.js';
import { Namespace } from './namespace.js';

export type Actor = { user: string; groups?: readonly string[] } | { serviceAccount: string; namespace: string };

interface DefaultNamespace {
  /** For objects that name none: `default` unless given. */
  namespace?: string;
}

/** A handle on a running cluster. What is made through it is undone when the current test ends, or on `close()`. */
export class Cluster {
  readonly name: string;
  /** Such as `1.34.3`. */
  readonly version: string;
  /** The primary one first. */
  readonly ipFamilies: readonly IpFamily[];
  readonly nodeNames: readonly string[];
  readonly kubeconfigPath: string;
  /** For locks and journals; the same in every process that uses this cluster. */
  readonly stateDir: string;
  /** Raw JSON requests. */
  readonly client: ApiClient;
  /** Present on kind. */
  readonly provider: NodeProvider | undefined;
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
    this.client = access.client;
    this.#access = access;
    this.#close = close;
    this.#root = root ?? this;
    byClient.set(access.client, this.#root);
  }

  /** Any typed API of client-node. What it creates is not cleaned up, unless it is in one of the run's namespaces. */
  api<T extends ApiType>(api: ApiConstructor<T>): T {
    return this.client.typed(api);
  }

  /** A uniquely named namespace, ready for pods. */
  async createNamespace(options: NamespaceOptions = {}): Promise<Namespace> {
    const access = this.#branch('the namespace');
    const name = await createNamespace(access, options);
    this.#announce(name);
    return new Namespace(this, name, access, this.#announce);
  }

  /** A handle on a namespace that exists. Closing it never deletes the namespace. */
  namespace(name: string): Namespace {
    return new Namespace(this, name, this.#branch(`the handle on ${name}`), this.#announce);
  }

  pods(namespace: string, selector?: Selector): Fetch<V1Pod> {
    return this.fetch<V1Pod>({ apiVersion: 'v1', kind: 'Pod', namespace, ...(selector !== undefined && { selector }) });
  }

  fetch<T extends KubernetesObject = KubernetesObject>(query: Query): Fetch<T> {
    return new RestoringFetch<T>(this.#access, query);
  }

  /** Server-side apply of YAML, JSON or objects. */
  async apply<T = KubernetesObject>(
    input: ManifestInput,
    options: ApplyOptions & DefaultNamespace = {},
  ): Promise<Applied<T>> {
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
    const manifests = await readManifests(path, readingOf(this.#access, options));
    return applyManifests(this.#access, manifests, this.#destination(options), options);
  }

  /** The same cluster, as a user or ServiceAccount sees it. Clean-up still runs as the kubeconfig's own user. */
  as(actor: Actor): Cluster {
    const identity =
      'user' in actor ? actor : { user: `system:serviceaccount:${actor.namespace}:${actor.serviceAccount}` };
    // With no name the server would treat the request as the administrator's own.
    if (!('user' in actor ? actor.user : actor.serviceAccount && actor.namespace)) {
      throw new SetupError('as() was given nobody to act as', 'pass { user } or { serviceAccount, namespace }');
    }
    const access = { ...this.#branch(`the handle of ${identity.user}`), identity, client: this.client.as(identity) };
    return new Cluster(access, () => access.undos.close().finally(() => access.client.close()), this.#root);
  }

  metrics(component: Component, options?: WaitOptions): Promise<Metrics> {
    return componentMetrics(this.client, component, options);
  }

  nodeProvider(): NodeProvider {
    if (this.provider) return this.provider;
    throw new SetupError(
      `this needs access to the nodes, and ${this.name} is not a kind cluster on this machine`,
      'use startCluster()',
    );
  }

  /** Loads a local image unless the nodes have it. Resolves with a reference that changes with the content. */
  async loadImage(image: string): Promise<string> {
    return this.nodeProvider().loadImage(image);
  }

  /** The image for `fixtureContainer`. */
  async fixtureImage(): Promise<string> {
    return this.nodeProvider().fixtureImage();
  }

  async execOnNode(
    node: string,
    argv: readonly string[],
    options: Omit<ExecOptions, 'container'> = {},
  ): Promise<ExecResult> {
    assertArgv(argv);
    const provider = this.nodeProvider();
    return within(`exec ${argv[0]} on ${node}`, options, (signal) =>
      provider.exec(node, [...argv], { stdin: options.stdin, signal }),
    );
  }

  /** Starts a testcontainers container on the nodes' network. */
  async attach(container: GenericContainer): Promise<AttachedContainer> {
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
  close(): Promise<void> {
    return this.#close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #branch(name: string): Access {
    return { ...this.#access, undos: new UndoGroup(name, this.#access.undos) };
  }

  #destination({ namespace = 'default' }: DefaultNamespace) {
    return { namespace, only: false, onNamespace: this.#announce };
  }

  readonly #announce = (name: string) => currentScope().emit({ type: 'namespace', name, cluster: this.#root });
}

const byClient = new WeakMap<ApiClient, Cluster>();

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
  const pods = await waitUntilPodsAreReady(cluster.pods(namespace, selector), options);
  return pods.flatMap(ipsOf);
}
