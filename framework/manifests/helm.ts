// The helm command, aimed at one release of one cluster. cluster/helm-release.ts installs with it, and
// cleanup/uninstall.ts removes.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { V1APIGroupList, V1CustomResourceDefinition, V1Job, V1Pod } from '@kubernetes/client-node';
import type { ApiClient, Identity } from '../api/index.js';
import { containerStatusesOf, CRD, isKind, JOB, nameOf, POD, summarize } from '../objects/index.js';
import { noteFiles, ProgramError, runProgram } from '../os/index.js';
import type { WaitOptions } from '../scope/index.js';
import { indent, messageOf, progress, SetupError, terminalText, unless } from '../text/index.js';
import { toJson } from './json.js';
import type { Manifest } from './manifest.js';
import { parseManifests, splitDocuments } from './yaml.js';

/** What a chart is installed with. */
export interface HelmOptions extends WaitOptions {
  /** The chart's values. They override `valuesFiles`. */
  values?: object;
  /** Files of values, of which the later ones override the earlier. */
  valuesFiles?: readonly string[];
  /** The version of a chart from a repository. */
  version?: string;
}

export interface Chart extends Omit<HelmOptions, keyof WaitOptions> {
  chart: string | URL;
}

export type ChartObject = Manifest['object'];

interface Caller {
  state: { admin: ApiClient; version: string; kubeconfigPath: string; tool(name: 'helm' | 'kubectl'): Promise<string> };
  identity?: Identity;
}

// helm lets these override the kubeconfig, which would aim it at another cluster or hide its releases from clean-up.
const HELM_OVERRIDES = ['KUBEAPISERVER', 'KUBETOKEN', 'KUBECAFILE', 'KUBEASUSER', 'KUBEASGROUPS', 'DRIVER'];
/** The caller's timeout ends a hook, and not helm's five minutes. */
export const NO_HELM_TIMEOUT = '--timeout=24h';

export class Helm {
  constructor(
    private readonly caller: Caller,
    readonly namespace: string,
    readonly release: string,
  ) {
    if (/^[a-z\d]([a-z\d.-]{0,51}[a-z\d])?$/.test(release)) return;
    const fix = 'use up to 53 lower-case letters, digits and dashes';
    throw new SetupError(`"${release}" is not a Helm release name`, fix);
  }

  /** Resolves with what helm printed. */
  async run(args: string[], signal: AbortSignal, input?: string): Promise<string> {
    const { state, identity } = this.caller;
    const flags = [
      `--kube-context=${state.admin.login.context}`,
      `--namespace=${this.namespace}`,
      ...(identity ? [`--kube-as-user=${identity.user}`] : []),
      ...(identity?.groups ?? []).map((group) => `--kube-as-group=${group}`),
    ];
    const unset = Object.fromEntries(HELM_OVERRIDES.map((name) => [`HELM_${name}`, undefined]));
    const env = { ...unset, KUBECONFIG: state.kubeconfigPath };
    return (await runProgram(await state.tool('helm'), [...flags, ...args], { signal, input, env })).stdout;
  }

  /** Runs a command that takes a release, a chart and values. */
  runWithChart(command: string[], chart: Chart, signal: AbortSignal): Promise<string> {
    for (const path of [locationOf(chart), ...(chart.valuesFiles ?? [])]) noteFiles(path);
    // helm splits this flag's value at commas, by the rules of CSV.
    const values = [...(chart.valuesFiles ?? []), '-'].map((file) => `--values="${file.replaceAll('"', '""')}"`);
    const args = [...command, ...values, ...versionOf(chart), '--', this.release, locationOf(chart)];
    return this.run(args, signal, toJson(chart.values ?? {}));
  }

  /** Helm 4 does. It then also writes to the CRDs that exist, and meets the fields that others have changed. */
  async appliesServerSide(signal: AbortSignal): Promise<boolean> {
    return !(await this.run(['version', '--short'], signal)).startsWith('v3.');
  }

  /** The objects of the installed release. */
  async get(part: 'manifest' | 'hooks', signal: AbortSignal): Promise<ChartObject[]> {
    return this.objectsIn(splitDocuments(await this.run(['get', part, this.release], signal)), signal);
  }

  /**
   * What an install or upgrade is about to make: the objects of the crds/ folders, and those of the templates unless
   * they cannot be rendered yet. If the chart is broken, the real command will say so.
   */
  async preview(
    verb: 'install' | 'upgrade',
    chart: Chart,
    signal: AbortSignal,
  ): Promise<{ crds: ChartObject[]; templates?: ChartObject[] }> {
    const { admin, version } = this.caller.state;
    const { groups } = await admin.request<V1APIGroupList>({ path: '/apis', signal });
    const served = groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion));
    const mode = verb === 'install' ? '--include-crds' : '--is-upgrade';
    const render = (apis: string[], ...flags: string[]) => {
      const cluster = [`--kube-version=${version}`, ...apis.map((api) => `--api-versions=${api}`)];
      return this.runWithChart(['template', mode, ...cluster, ...flags], chart, signal).catch(unlessRefused);
    };

    let rendered = await render(served, '--dry-run=server');
    if (rendered === undefined) {
      // The templates may need the chart's own CRDs, which the server does not have yet.
      const show = ['show', 'crds', ...versionOf(chart), '--', locationOf(chart)];
      const shown = verb === 'install' && (await this.run(show, signal).catch(unlessRefused));
      const crds = await this.objectsIn(splitCrdFiles(shown || ''), signal);
      rendered = await render([...served, ...crds.flatMap(apisOf)]);
      if (rendered === undefined) return { crds };
    }
    const files = rendered.split(/^(?=# Source: )/m);
    const isCrdFile = (file: string) => /^# Source: (?!.*\/templates\/).*\/crds\//.test(file);
    return {
      crds: await this.objectsIn(files.filter(isCrdFile).flatMap(splitDocuments), signal),
      templates: await this.objectsIn(files.filter((file) => !isCrdFile(file)).flatMap(splitDocuments), signal),
    };
  }

  // helm has the last word on its own documents, so one that cannot be read here stops neither it nor clean-up.
  private async objectsIn(documents: string[], signal: AbortSignal): Promise<ChartObject[]> {
    const options = { signal, kubectl: () => this.caller.state.tool('kubectl') };
    const objects = [];
    for (const text of documents) {
      const source = /^# Source: (.*)/m.exec(text)?.[1] ?? `the release ${this.release}`;
      const manifests = await parseManifests(text, source, options).catch((error: unknown) => {
        if (!(error instanceof SetupError)) throw error;
        progress(`an object of the release ${this.release} is left to helm alone: ${error.problem}`);
        return [];
      });
      objects.push(...manifests.map(({ object }) => object));
    }
    return objects;
  }
}

const versionOf = ({ version }: Chart) => (version ? [`--version=${version}`] : []);
const locationOf = ({ chart }: Chart) => (chart instanceof URL ? fileURLToPath(chart) : chart);

const unlessRefused = unless((error) => error instanceof ProgramError);

// Helm 3's `show crds` prints one file after another with no `---` between them.
function splitCrdFiles(text: string): string[] {
  return splitDocuments(text).flatMap((document) => {
    const firstKey = /^\w+:/m.exec(document)?.[0];
    return firstKey ? document.split(new RegExp(`^(?=${firstKey})`, 'm')) : document;
  });
}

function apisOf(object: ChartObject): string[] {
  const { spec } = isKind(object, CRD) ? (object as Partial<V1CustomResourceDefinition>) : {};
  const versions = spec?.versions?.map(({ name }) => `${spec.group}/${name}`) ?? [];
  return versions.flatMap((version) => [version, `${version}/${spec?.names?.kind}`]);
}

// What the pods of a chart's hooks logged. helm only says that a hook failed, and its own `test --logs` fails a passed
// test whose hook is not a pod or is deleted on success.

/** A helm command failed, and the message has the logs of its hooks. */
export class HelmHookError extends Error {
  override readonly name = 'HelmHookError';

  constructor(cause: unknown, logs: string) {
    super(terminalText(`${messageOf(cause).trimEnd()}\n${logs}`), { cause });
  }
}

type HelmVerb = 'install' | 'upgrade' | 'test' | 'delete';

const POLL = 200;
const READ_TIMEOUT = 5_000;
const SHOWN_LINES = 50;

const listed = ({ metadata }: ChartObject, annotation: string) =>
  String(metadata.annotations?.[`helm.sh/${annotation}`] ?? '')
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);

/** With no verb, whether it is any hook. */
export function isHook(object: ChartObject, verb?: HelmVerb): boolean {
  return listed(object, 'hook').some((event) => !verb || event.split('-').includes(verb));
}

/** Whether `helm uninstall` is told to leave it. */
export const isKept = (object: ChartObject): boolean => listed(object, 'resource-policy').includes('keep');

/** The logs of the hooks that one helm command runs. For `test` that is all of them, and otherwise those that failed. */
export class HookLogs {
  private readonly seen = new Map<string, string>();

  constructor(
    private readonly api: ApiClient,
    private readonly namespace: string,
    private readonly verb: HelmVerb,
  ) {}

  /** Runs the command, and meanwhile copies the logs of the pods that will be deleted if they fail. */
  async during<T>(objects: ChartObject[], command: () => Promise<T>): Promise<T> {
    const fleeting = this.hooksIn(objects).filter(
      (hook) =>
        listed(hook, 'hook-delete-policy').includes('hook-failed') ||
        (hook as V1Job).spec?.template?.spec?.restartPolicy === 'OnFailure',
    );
    let isRunning = fleeting.length > 0;
    const copy = async () => {
      for (; isRunning; await sleep(POLL, undefined, { ref: false })) await this.update(fleeting);
    };
    void copy();
    return command().finally(() => (isRunning = false));
  }

  async read(objects: ChartObject[]): Promise<string> {
    await this.update(this.hooksIn(objects), true);
    return [...this.seen.values()].join('\n');
  }

  /** The error of the command, with the logs if there are any. */
  async explain(error: unknown, objects: ChartObject[]): Promise<unknown> {
    const logs = await this.read(objects);
    return logs ? new HelmHookError(error, logs) : error;
  }

  private hooksIn(objects: ChartObject[]): ChartObject[] {
    return objects.filter((object) => isKind(object, POD, JOB) && isHook(object, this.verb));
  }

  private async update(hooks: ChartObject[], isLast = false): Promise<void> {
    for (const hook of hooks) {
      const key = `${hook.kind} ${nameOf(hook)}`;
      try {
        const pod = await this.newestPodOf(hook);
        if (pod?.status?.phase === 'Succeeded' && this.verb !== 'test') this.seen.delete(key);
        else if (pod) this.seen.set(key, await this.logsOf(pod));
      } catch (error) {
        if (isLast && !this.seen.has(key)) this.seen.set(key, `no log of the hook ${key}: ${messageOf(error)}`);
      }
    }
  }

  private async newestPodOf(hook: ChartObject): Promise<V1Pod | undefined> {
    const name = nameOf(hook);
    const query = isKind(hook, JOB)
      ? { labelSelector: `job-name=${name}` }
      : { fieldSelector: `metadata.name=${name}` };
    const text = await this.ask(`/api/v1/namespaces/${hook.metadata.namespace || this.namespace}/pods`, query);
    const createdAt = ({ metadata }: V1Pod) => new Date(metadata?.creationTimestamp ?? 0).getTime();
    return (JSON.parse(text) as { items: V1Pod[] }).items.sort((a, b) => createdAt(b) - createdAt(a))[0];
  }

  private async logsOf(pod: V1Pod): Promise<string> {
    const statuses = containerStatusesOf(pod);
    const started = statuses.filter(({ state, lastState }) => !state?.waiting || lastState?.terminated);
    const path = `/api/v1/namespaces/${pod.metadata?.namespace}/pods/${nameOf(pod)}/log`;
    const tailLines = this.verb === 'test' ? undefined : SHOWN_LINES;
    const logs = started.map(async ({ name }) => {
      const log = (await this.ask(path, { container: name, tailLines })).trimEnd() || '(nothing)';
      return `log of ${nameOf(pod)}${statuses.length > 1 ? `, container ${name}` : ''}:\n${indent(log)}`;
    });
    const isStuck = started.length === 0 || started.length < statuses.length;
    return [...(await Promise.all(logs)), ...(isStuck ? [`hook has not started: ${summarize(pod)}`] : [])].join('\n');
  }

  // With a signal of its own, since the command's may be what ended it.
  private ask(path: string, query: Record<string, string | number | undefined>): Promise<string> {
    return this.api.text({ path, query, signal: AbortSignal.timeout(READ_TIMEOUT) });
  }
}
