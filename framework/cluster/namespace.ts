import type { KubernetesObject, V1Pod } from '@kubernetes/client-node';
import { type Access, awaitNamespaces, keyOf, namespaceRef, RestoringFetch, throwAll } from '../cleanup/index.js';
import { type HelmOptions, type ManifestInput, manifestsFrom, readManifests } from '../manifests/index.js';
import type { Selector } from '../objects/index.js';
import { runProgram } from '../os/index.js';
import {
  callPod,
  type CallPodOptions,
  copyFrom,
  type CopyOptions,
  copyTo,
  exec,
  type ExecOptions,
  type ExecResult,
  type ExecTarget,
  type LogOptions,
  type LogWaitOptions,
  type Metrics,
  parseMetrics,
  type PodRef,
  portForward,
  type PortForward,
  readLogs,
  waitForLog,
  podTarget,
} from '../pods/index.js';
import { currentScope, type WaitOptions } from '../scope/index.js';
import type { Fetch, Query } from '../watch/index.js';
import {
  type Applied,
  type ApplyFileOptions,
  applyManifests,
  type ApplyOptions,
  readingOf,
  type Destination,
} from './apply.js';
import type { Cluster } from './cluster.js';
import { controlFixture, type FixtureControl } from './fixture/fixture.js';
import { isGone, type Probe, startProbe } from './fixture/probe.js';
import { startTraffic, type Traffic, type TrafficOptions } from './fixture/traffic.js';
import { type HelmRelease, installRelease } from './helm-release.js';
import { followLogs, type FollowOptions, type LogStream } from './containers.js';

/** A handle on one namespace. What is made through it is undone when the current test ends, or on `close()`. */
export class Namespace {
  readonly #access: Access;
  readonly #destination: Destination;
  #probe: Promise<Probe> | undefined;

  /** @internal */
  constructor(
    readonly cluster: Cluster,
    readonly name: string,
    access: Access,
    onNamespace: (name: string) => void,
  ) {
    this.#access = access;
    this.#destination = { namespace: name, only: true, onNamespace };
  }

  pods(selector?: Selector): Fetch<V1Pod> {
    return this.fetch<V1Pod>({ apiVersion: 'v1', kind: 'Pod', ...(selector !== undefined && { selector }) });
  }

  fetch<T extends KubernetesObject = KubernetesObject>(query: Omit<Query, 'namespace'>): Fetch<T> {
    return new RestoringFetch<T>(this.#access, { ...query, namespace: this.name });
  }

  /** Server-side apply of YAML, JSON or objects. */
  async apply<T = KubernetesObject>(input: ManifestInput, options: ApplyOptions = {}): Promise<Applied<T>> {
    return applyManifests(
      this.#access,
      await manifestsFrom(input, readingOf(this.#access, options)),
      this.#destination,
      options,
    );
  }

  /** The same for a file, a folder or a kustomize folder. */
  async applyFile<T = KubernetesObject>(path: string | URL, options: ApplyFileOptions = {}): Promise<Applied<T>> {
    const manifests = await readManifests(path, readingOf(this.#access, options));
    return applyManifests(this.#access, manifests, this.#destination, options);
  }

  /** Installs a chart. Like `apply`, it does not wait for the workloads. */
  helm(release: string, chart: string | URL, options: HelmOptions = {}): Promise<HelmRelease> {
    return installRelease(this.#access, this.#destination, release, chart, options);
  }

  /** Runs a program with no shell in between. A non-zero exit is a result, not an error. */
  async exec(pod: PodRef, argv: readonly string[], options?: ExecOptions): Promise<ExecResult> {
    return exec(this.#target(pod), argv, options);
  }

  async logs(pod: PodRef, options?: LogOptions): Promise<string> {
    return readLogs(this.#target(pod), options);
  }

  followLogs(pod: PodRef, options: FollowOptions = {}): LogStream {
    return followLogs(this.#access.undos, this.#target(pod), options);
  }

  /** Resolves with the first line, past or future, that matches or contains `pattern`. */
  async waitForLog(pod: PodRef, pattern: RegExp | string, options?: LogWaitOptions): Promise<string> {
    return waitForLog(this.#target(pod), pattern, options);
  }

  async copyTo(pod: PodRef, localPath: string, podPath: string, options?: CopyOptions): Promise<void> {
    return copyTo(this.#target(pod), localPath, podPath, options);
  }

  async copyFrom(pod: PodRef, podPath: string, localPath: string, options?: CopyOptions): Promise<void> {
    return copyFrom(this.#target(pod), podPath, localPath, options);
  }

  /** `target` is a pod or `service/NAME`; `port` is its number or name there. */
  async portForward(target: PodRef, port: number | string, options?: WaitOptions): Promise<PortForward> {
    let opening: Promise<PortForward> | undefined = undefined;
    const resource = this.#access.undos.add(`close the port-forward to ${port}`, () =>
      opening?.then(
        (forward) => forward.close(),
        () => undefined,
      ),
    );
    opening = portForward(this.#access.client, this.name, target, port, options);
    return { ...resource, port: (await opening).port };
  }

  /** One HTTP request to a pod, through the API server. Resolves with the body. */
  async callPod(pod: PodRef, port: number, path: string, options?: CallPodOptions): Promise<string> {
    return callPod(this.#target(pod), port, path, options);
  }

  async metrics(pod: PodRef, port: number, path = '/metrics', options?: WaitOptions): Promise<Metrics> {
    return parseMetrics(await this.callPod(pod, port, path, options));
  }

  fixture(pod: PodRef, options: { controlPort?: number } = {}): FixtureControl {
    return controlFixture(this.#target(pod), options.controlPort);
  }

  /** This namespace's client pod, started on first use and again if it was deleted. */
  async probe(options: WaitOptions = {}): Promise<Probe> {
    const { state, undos } = this.#access;
    const known = this.#probe;
    if (known && (await isGone(this.#access, await known)) && this.#probe === known) this.#probe = undefined;
    const start = async () => {
      undos.add('forget the probe', () => (this.#probe = undefined));
      return startProbe(this.#access, this.#destination, await this.cluster.fixtureImage(), options);
    };
    // It lasts as long as the namespace, so that tests which share one also share the probe.
    const scope = state.made.get(keyOf(namespaceRef(this.name)))?.scope ?? currentScope();
    return (this.#probe ??= scope.run(start).catch((error: unknown) => {
      this.#probe = undefined;
      throw error;
    }));
  }

  /** Steady calls to `url` from the probe, until `stop()`. */
  async traffic(url: string, options: TrafficOptions = {}): Promise<Traffic> {
    return startTraffic(this.#access, await this.probe(options), url, options);
  }

  /** Undoes what was made through this handle. A namespace from `createNamespace` is then deleted, and waited for. */
  async close(options?: WaitOptions): Promise<void> {
    const failures: unknown[] = [];
    await this.#access.undos.close().catch((error) => failures.push(error));
    await awaitNamespaces(this.#access.state, options, [this.name]).catch((error) => failures.push(error));
    throwAll(failures);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #target(pod: PodRef): ExecTarget {
    return { ...podTarget(this.#access.client, this.name, pod), kubectl: kubectlForStdin(this.#access) };
  }
}

/** For the servers whose WebSockets cannot end stdin. */
function kubectlForStdin({ state, identity }: Access): ExecTarget['kubectl'] {
  if (Number(state.version.split('.')[1]) >= 30) return undefined;
  const flags = [
    `--context=${state.admin.login.context}`,
    ...(identity ? [`--as=${identity.user}`] : []),
    ...(identity?.groups ?? []).map((group) => `--as-group=${group}`),
  ];
  const env = { KUBECONFIG: state.kubeconfigPath };
  return async (args, input, signal) =>
    runProgram(await state.tool('kubectl'), [...flags, ...args], { input, signal, env, check: false });
}
