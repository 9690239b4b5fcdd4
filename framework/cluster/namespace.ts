import type { KubernetesObject, V1Pod } from '@kubernetes/client-node';
import * as v from 'valibot';
import { type Access, awaitNamespaces, keyOf, namespaceRef, RestoringFetch } from '../cleanup/index.js';
import { aPath, type HelmOptions, type ManifestInput, manifestsFrom, readManifests } from '../manifests/index.js';
import { aSelector, nameOf, POD, type Selector } from '../objects/index.js';
import { runProgram } from '../os/index.js';
import {
  type Aim,
  aimAt,
  callAimedPod,
  type CallPodOptions,
  copyFrom,
  type CopyOptions,
  copyTo,
  exec,
  type ExecOptions,
  type ExecResult,
  type ExecTarget,
  inPod,
  logNeed,
  type LogOptions,
  type LogWaitOptions,
  type Metrics,
  parseMetrics,
  podParameters,
  type PodSource,
  type PodTarget,
  portForward,
  type PortForward,
  readLogs,
  waitForLog,
} from '../pods/index.js';
import { currentScope, type WaitOptions } from '../scope/index.js';
import { checkArguments, is, optionsOf, satisfying, type Schema, throwAll, waitOptions } from '../text/index.js';
import { type Fetch, type Query, queryWith } from '../watch/index.js';
import {
  type Applied,
  type ApplyFileOptions,
  applyManifests,
  type ApplyOptions,
  type CreateOptions,
  type Destination,
  readingOf,
} from './apply.js';
import type { Cluster } from './cluster.js';
import { followLogs, type FollowOptions, type LogStream } from './containers.js';
import { type ExposedHost, exposeHost, type ExposeOptions } from './fixture/expose-host.js';
import { controlFixture, type FixtureControl } from './fixture/fixture.js';
import { isGone, type Probe, startProbe, startTraffic, type Traffic, type TrafficOptions } from './fixture/probe.js';
import { helmOptions, type HelmRelease, installRelease } from './helm-release.js';
import { applyFileOptions, aServiceName, applyOptions, createOptions } from './parameters.js';
import { aKind, type BuiltInKinds, kindOf, type KindOrName, type ObjectOf } from './typed-kinds.js';

/** A handle on one namespace. What is made through it is undone when the current test ends, or on `close()`. */
export class Namespace {
  readonly #access: Access;
  readonly #destination: Destination;
  #probe: Promise<Probe> | undefined;

  /** @internal */
  constructor(
    /** The cluster that it is in. */
    readonly cluster: Cluster,
    /** The namespace's name. */
    readonly name: string,
    access: Access,
    onNamespace: (name: string) => void,
  ) {
    this.#access = access;
    this.#destination = { namespace: name, only: true, onNamespace };
  }

  /** The pods that match the selector, or all of them if it is left out. */
  pods(...[selector]: [] | [selector: Selector]): Fetch<V1Pod> {
    checkArguments('ns.pods', arguments, { selector: v.exactOptional(aSelector) });
    return this.fetch<V1Pod>({ ...POD, ...(selector && { selector }) });
  }

  /** A query for the object of this kind and name, as in `get('Deployment', 'web')`. */
  get<K extends KindOrName>(kind: K, name: string): Fetch<ObjectOf<K>> {
    checkArguments('ns.get', arguments, { kind: aKind, name: is.name });
    return this.fetch({ ...kindOf(kind), name });
  }

  /** A query for the objects of this kind that match the selector, or all of them if it is left out. */
  all<K extends KindOrName>(kind: K, ...[selector]: [] | [selector: Selector]): Fetch<ObjectOf<K>> {
    checkArguments('ns.all', arguments, { kind: aKind, selector: v.exactOptional(aSelector) });
    return this.fetch({ ...kindOf(kind), ...(selector && { selector }) });
  }

  /** A query for this one object, by its kind and name. It may be a manifest, or what an apply or a wait gave. */
  ref<T extends KubernetesObject>(
    object: T,
  ): Fetch<T extends { kind: infer K extends keyof BuiltInKinds } ? BuiltInKinds[K] : T> {
    const whole = 'must be given, as in a manifest';
    const metadata = v.looseObject({ name: is.name, namespace: this.#thisNamespace() }, whole);
    checkArguments('ns.ref', arguments, {
      object: v.looseObject({ apiVersion: is.name, kind: is.name, metadata }, whole),
    });
    const { apiVersion = '', kind = '' } = object;
    return this.fetch({ apiVersion, kind, name: nameOf(object) });
  }

  /** A query for objects of any kind in this namespace. */
  fetch<T extends KubernetesObject = KubernetesObject>(query: Omit<Query, 'namespace'>): Fetch<T> {
    checkArguments('ns.fetch', arguments, { query: queryWith({ namespace: this.#thisNamespace() }) });
    return new RestoringFetch<T>(this.#access, { ...query, namespace: this.name });
  }

  /** Server-side apply of YAML, JSON or objects. */
  async apply<T = KubernetesObject>(input: ManifestInput, options: ApplyOptions = {}): Promise<Applied<T>> {
    checkArguments('ns.apply', arguments, { input: v.unknown(), options: optionsOf(applyOptions) });
    const manifests = await manifestsFrom(input, readingOf(this.#access, options));
    return applyManifests(this.#access, manifests, this.#destination, options);
  }

  /** The same for a file, a folder or a kustomize folder. */
  async applyFile<T = KubernetesObject>(path: string | URL, options: ApplyFileOptions = {}): Promise<Applied<T>> {
    checkArguments('ns.applyFile', arguments, { path: aPath, options: optionsOf(applyFileOptions) });
    const manifests = await readManifests(path, readingOf(this.#access, options));
    return applyManifests(this.#access, manifests, this.#destination, options);
  }

  /** As `apply`, but an object that exists is an `ApiError` with code 409. */
  async create<T = KubernetesObject>(input: ManifestInput, options: CreateOptions = {}): Promise<Applied<T>> {
    checkArguments('ns.create', arguments, { input: v.unknown(), options: optionsOf(createOptions) });
    const manifests = await manifestsFrom(input, readingOf(this.#access, options));
    return applyManifests(this.#access, manifests, this.#destination, options, 'create');
  }

  /** Installs a chart. Like `apply`, it does not wait for the workloads. */
  async helm(release: string, chart: string | URL, options: HelmOptions = {}): Promise<HelmRelease> {
    checkArguments('ns.helm', arguments, { release: is.text, chart: aPath, options: optionsOf(helmOptions) });
    return installRelease(this.#access, this.#destination, release, chart, options);
  }

  /** Runs a program with no shell in between. A non-zero exit is a result, not an error. */
  async exec(pod: PodSource, argv: readonly string[], options: ExecOptions = {}): Promise<ExecResult> {
    checkArguments('ns.exec', arguments, podParameters.exec);
    return inPod(this.#aim(pod), options, (target, rest) => exec(this.#forExec(target), argv, rest));
  }

  /** Reads a container's log as it is now. */
  async logs(pod: PodSource, options: LogOptions = {}): Promise<string> {
    checkArguments('ns.logs', arguments, podParameters.logs);
    return inPod(this.#aim(pod), options, readLogs, logNeed(options));
  }

  /** Follows a container's log from its first line. */
  followLogs(pod: PodSource, options: FollowOptions = {}): LogStream {
    checkArguments('ns.followLogs', arguments, podParameters.followLogs);
    return followLogs(this.#access.undos, this.#aim(pod), options);
  }

  /** Resolves with the first line, past or future, that matches or contains `pattern`, in any pod of a workload. */
  async waitForLog(pod: PodSource, pattern: RegExp | string, options?: LogWaitOptions): Promise<string> {
    checkArguments('ns.waitForLog', arguments, podParameters.waitForLog);
    return waitForLog(this.#aim(pod), pattern, options);
  }

  /** Copies a file or folder into a container, as `kubectl cp` does. */
  async copyTo(pod: PodSource, localPath: string, podPath: string, options: CopyOptions = {}): Promise<void> {
    checkArguments('ns.copyTo', arguments, podParameters.copyTo);
    return inPod(this.#aim(pod), options, (target, rest) => copyTo(this.#forExec(target), localPath, podPath, rest));
  }

  /** Copies a file or folder out of a container, as `kubectl cp` does. */
  async copyFrom(pod: PodSource, podPath: string, localPath: string, options: CopyOptions = {}): Promise<void> {
    checkArguments('ns.copyFrom', arguments, podParameters.copyFrom);
    return inPod(this.#aim(pod), options, (target, rest) => copyFrom(this.#forExec(target), podPath, localPath, rest));
  }

  /** Opens a port on loopback that leads to `port`, a number or name of the pod's, or of the Service's if it is one. */
  async portForward(target: PodSource, port: number | string, options?: WaitOptions): Promise<PortForward> {
    checkArguments('ns.portForward', arguments, podParameters.portForward);
    const aim = this.#aim(target);
    let opening: Promise<PortForward> | undefined = undefined;
    const resource = this.#access.undos.add(`close the port-forward to ${port}`, () =>
      opening?.then(
        (forward) => forward.close(),
        () => undefined,
      ),
    );
    opening = portForward(aim, port, options);
    return { ...resource, port: (await opening).port };
  }

  /** A Service whose connections, from pods and from the API server, reach `hostPort` on this machine's loopback. */
  async exposeHost(name: string, hostPort: number, options: ExposeOptions = {}): Promise<ExposedHost> {
    const known = optionsOf({ ...waitOptions, port: is.port });
    checkArguments('ns.exposeHost', arguments, { name: aServiceName, hostPort: is.port, options: known });
    const place = { access: this.#access, destination: this.#destination, image: await this.cluster.fixtureImage() };
    return exposeHost({ ...place, probe: () => this.probe({ signal: options.signal }) }, name, hostPort, options);
  }

  /** One HTTP request to a pod, through the API server. Resolves with the body. */
  async callPod(pod: PodSource, port: number, path: string, options?: CallPodOptions): Promise<string> {
    checkArguments('ns.callPod', arguments, podParameters.callPod);
    return callAimedPod(this.#aim(pod), port, path, options);
  }

  /** Reads a pod's Prometheus metrics. */
  async metrics(pod: PodSource, port: number, path = '/metrics', options?: WaitOptions): Promise<Metrics> {
    checkArguments('ns.metrics', arguments, podParameters.metrics);
    return parseMetrics(await this.callPod(pod, port, path, options));
  }

  /** Controls a pod that runs `fixtureContainer`. */
  fixture(pod: PodSource, options: { controlPort?: number } = {}): FixtureControl {
    checkArguments('ns.fixture', arguments, podParameters.fixture);
    return controlFixture(this.#aim(pod), options.controlPort);
  }

  /** This namespace's client pod, started on first use and again if it was deleted. */
  async probe(options: WaitOptions = {}): Promise<Probe> {
    checkArguments('ns.probe', arguments, podParameters.probe);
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
    checkArguments('ns.traffic', arguments, podParameters.traffic);
    const probe = await this.probe({ timeout: options.timeout, signal: options.signal });
    return startTraffic(this.#access, probe, url, options);
  }

  /** Undoes what was made through this handle. A namespace from `createNamespace` is then deleted, and waited for. */
  async close(options?: WaitOptions): Promise<void> {
    checkArguments('ns.close', arguments, { options: optionsOf(waitOptions) });
    const failures: unknown[] = [];
    await this.#access.undos.close().catch((error) => failures.push(error));
    await awaitNamespaces(this.#access.state, options, [this.name]).catch((error) => failures.push(error));
    throwAll(failures);
  }

  /** The same as `close()`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #thisNamespace(): Schema {
    const expected = `'${this.name}' or left out\nfix: use cluster.fetch() for another namespace`;
    return v.optional(satisfying((value) => value === this.name, expected));
  }

  #aim(pod: PodSource): Aim {
    return aimAt(this.#access.client, this.name, pod);
  }

  #forExec(target: PodTarget): ExecTarget {
    return { ...target, kubectl: kubectlForStdin(this.#access) };
  }
}

/** For the servers whose WebSockets cannot end stdin. */
export function kubectlForStdin({ state, identity }: Access): ExecTarget['kubectl'] {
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
