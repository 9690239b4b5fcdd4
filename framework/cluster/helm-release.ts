import type { KubernetesObject } from '@kubernetes/client-node';
import {
  type Access,
  registerUndo,
  hasRelease,
  UndoGroup,
  prepareForChanges,
  readStored,
  RUN_LABEL,
} from '../cleanup/index.js';
import {
  assertReleaseName,
  crdsIn,
  helmFor,
  type HelmOptions,
  type Manifest,
  parseManifests,
  runWithChart,
} from '../manifests/index.js';
import { readLogs } from '../pods/index.js';
import { type Resource, resourceOf, runId, type WaitOptions, within } from '../scope/index.js';
import { indent, messageOf, SetupError, terminalText } from '../text/index.js';
import { waitUntilRolledOut } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import { applyManifests, type Destination } from './apply.js';

export interface HelmRelease extends Resource {
  readonly name: string;
  /** Options that are left out stay as they were; `values` replaces the earlier ones as a whole. */
  upgrade(options?: HelmOptions & { chart?: string | URL }): Promise<void>;
  /** Waits for the release's workloads, then runs the chart's tests. Resolves with their output and logs. */
  test(options?: WaitOptions): Promise<string>;
}

const ROLLS_OUT = ['Deployment', 'StatefulSet', 'DaemonSet'];

export async function installRelease(
  outer: Access,
  destination: Destination,
  release: string,
  chart: string | URL,
  options: HelmOptions,
): Promise<HelmRelease> {
  assertReleaseName(release);
  const { namespace } = destination;
  const access = { ...outer, undos: new UndoGroup(`the release ${release}`, outer.undos) };
  const { state } = access;
  const helm = helmFor(access, namespace);
  const label = `--labels=${RUN_LABEL}=${runId}`;
  let current = { chart, values: options.values, valuesFiles: options.valuesFiles, version: options.version };

  const applyMissingCrds = async (signal: AbortSignal) => {
    const command = ['template', '--include-crds', '--dry-run=server'];
    const rendered = await runWithChart(helm, command, release, chart, { ...options, signal }).catch(() => {
      // The install that follows gives the same error, or shows that the chart needs its CRDs in order to render.
      signal.throwIfAborted();
      return '';
    });
    const missing = [];
    for (const crd of crdsIn(rendered, String(chart))) {
      const ref = { ...crd.object, name: crd.object.metadata.name ?? '' };
      if (!(await readStored(state.admin, ref, signal))) missing.push(crd);
    }
    if (missing.length > 0) await applyManifests(access, missing, destination, { signal });
  };

  await prepareForChanges(state);
  await within(`helm install ${release}`, options, async (signal) => {
    if (await hasRelease(state, { namespace, release })) {
      throw new SetupError(
        `the Helm release ${release} exists already in ${namespace}`,
        'choose another name, or upgrade() it',
      );
    }
    destination.onNamespace(namespace);
    await applyMissingCrds(signal);
    await registerUndo(access, { type: 'uninstall', namespace, release }).act(() =>
      runWithChart(helm, ['install', label], release, chart, { ...options, signal }),
    );
  });

  const upgrade: HelmRelease['upgrade'] = (changes = {}) =>
    within(`helm upgrade ${release}`, changes, async (signal) => {
      const next = { ...current, ...changes };
      await runWithChart(helm, ['upgrade', '--reset-values', label], release, next.chart, { ...next, signal });
      current = next;
    });

  const test: HelmRelease['test'] = async (waitOptions = {}) => {
    const read = (what: string) =>
      within(`helm get ${what} ${release}`, waitOptions, (signal) => helm(['get', what, release], { signal }));
    const hooks = parseManifests(await read('hooks'), `the hooks of ${release}`);
    if (!hooks.some(({ object }) => isTestHook(object))) {
      throw new SetupError(`the chart of ${release} has no tests`, 'add a pod with the annotation helm.sh/hook: test');
    }
    for (const { object } of parseManifests(await read('manifest'), `the release ${release}`)) {
      const { apiVersion, kind, metadata } = object;
      if (!ROLLS_OUT.includes(kind) || !apiVersion.startsWith('apps/')) continue;
      const query = { apiVersion, kind, name: metadata.name, namespace: metadata.namespace ?? namespace };
      await waitUntilRolledOut(new Fetch(access.client, query), waitOptions);
    }
    return within(`helm test ${release}`, waitOptions, (signal) => runTests(access, namespace, release, hooks, signal));
  };

  return { ...resourceOf(() => access.undos.close()), name: release, upgrade, test };
}

function isTestHook({ metadata }: KubernetesObject): boolean {
  return /(^|,)\s*test(-success)?\s*(,|$)/.test(metadata?.annotations?.['helm.sh/hook'] ?? '');
}

// helm's own --logs fails a passed test whose hook is not a pod, or is deleted on success.
async function runTests(access: Access, namespace: string, release: string, hooks: Manifest[], signal: AbortSignal) {
  const readHookLogs = async () => {
    const pods = hooks.filter(({ object }) => object.kind === 'Pod' && isTestHook(object));
    const logs = pods.map(async ({ object: { metadata } }) => {
      const log = await readLogs({ api: access.client, namespace, name: metadata.name ?? '' }, { signal }).catch(
        messageOf,
      );
      return `log of ${metadata.name}:\n${indent(log.trimEnd())}`;
    });
    return (await Promise.all(logs)).join('\n');
  };
  try {
    return `${await helmFor(access, namespace)(['test', release], { signal })}${await readHookLogs()}`;
  } catch (cause) {
    signal.throwIfAborted();
    throw new Error(terminalText(`${messageOf(cause)}\n${await readHookLogs()}`), { cause });
  }
}
