// A Helm release from install to close. helm itself does all the writing, so a chart behaves as it does for its users.
//
// helm never removes hooks, kept objects and what came from crds/. So before each install or upgrade the chart is
// rendered, and each such object is looked up. One that is absent is written into the release's undo, and one that is
// there gets an undo that restores it, since helm may replace it. A hook whose name cannot be foreseen is added once
// helm has run.
import type { KubernetesObject } from '@kubernetes/client-node';
import * as v from 'valibot';
import { UnknownKindError } from '../api/index.js';
import {
  type Access,
  type Edit,
  keyOf,
  marked,
  prepareForChanges,
  readStored,
  type Ref,
  registerUndo,
  releaseRecords,
  RUN_LABEL,
  UndoGroup,
  UNINTERRUPTED,
} from '../cleanup/index.js';
import {
  aPath,
  type Chart,
  type ChartObject,
  Helm,
  type HelmOptions,
  HookLogs,
  isHook,
  isKept,
  NO_HELM_TIMEOUT,
  waitUntilUsable,
} from '../manifests/index.js';
import { CRD, DAEMON_SET, DEPLOYMENT, isKind, nameOf, STATEFUL_SET } from '../objects/index.js';
import { currentScope, type Resource, resourceOf, runId, type WaitOptions, within } from '../scope/index.js';
import { checkArguments, is, listOf, mapOf, optionsOf, SetupError, unless, waitOptions } from '../text/index.js';
import { registerContents, waitUntilSettled } from '../wait/index.js';
import { Fetch } from '../watch/index.js';
import type { Destination } from './apply.js';
import { warnOfIgnoredPolicies } from './policy-warning.js';

/** An installed chart. It is uninstalled when its test ends, or on `close()`. */
export interface HelmRelease extends Resource {
  /** The release's name. */
  readonly name: string;
  /** Runs `helm upgrade`. Options that are left out stay as they were; `values` replaces the earlier ones as a whole. */
  upgrade(options?: HelmOptions & { chart?: string | URL }): Promise<void>;
  /** Waits for the release's workloads, then runs the chart's tests. Resolves with their output and logs. */
  test(options?: WaitOptions): Promise<string>;
}

export const helmOptions = {
  ...waitOptions,
  values: mapOf(v.unknown()),
  valuesFiles: listOf(is.name),
  version: is.name,
};

export async function installRelease(
  access: Access,
  destination: Destination,
  name: string,
  chart: string | URL,
  { timeout, signal, ...settings }: HelmOptions,
): Promise<HelmRelease> {
  const helm = new Helm(access, destination.namespace, name);
  await prepareForChanges(access.state);
  const release = new Release(access, helm, destination);
  let current: Chart = { ...settings, chart };
  await release.deploy('install', current, { timeout, signal });
  const handle: HelmRelease = {
    ...resourceOf(() => release.access.undos.close()),
    name,
    async upgrade(options = {}) {
      checkArguments('release.upgrade', arguments, { options: optionsOf({ ...helmOptions, chart: aPath }) });
      const { timeout, signal, chart = current.chart, ...changes } = options;
      const next = { ...current, ...changes, chart };
      await release.deploy('upgrade', next, { timeout, signal });
      current = next;
    },
    async test(options = {}) {
      checkArguments('release.test', arguments, { options: optionsOf(waitOptions) });
      return release.test(options);
    },
  };
  const list = async (signal: AbortSignal) => (await helm.get('manifest', signal)).map((one) => release.refOf(one));
  return registerContents(handle, { title: `the release ${name}`, api: access.client, list });
}

function registerUninstall(access: Access, { namespace, release }: Helm) {
  const leftBehind: Ref[] = [];
  return { leftBehind, undo: registerUndo(access, { type: 'uninstall', namespace, release, leftBehind }) };
}

const createdAt = ({ metadata }: KubernetesObject) => new Date(metadata?.creationTimestamp ?? 0).getTime();

const unlessUnknown = unless((error) => error instanceof UnknownKindError);

interface Finding {
  isFromCrds?: boolean;
  /** For an object that is looked up after helm has run. */
  isOurs?: (found: KubernetesObject) => boolean;
}

class Release {
  readonly access: Access;
  /** The release, its CRDs, and its hooks outside its namespace. */
  private readonly onClose: ReturnType<typeof registerUninstall>;
  /** The rest, which a test may look for after `close()` as it would after `helm uninstall`. */
  private readonly onScopeEnd: ReturnType<typeof registerUninstall>;
  private readonly tracked = new Set<string>();
  /** The objects that were there before, and that the running command may replace. */
  private readonly atRisk: { ref: Ref; edit: Edit; undo: ReturnType<typeof registerUndo> }[] = [];

  constructor(
    outer: Access,
    private readonly helm: Helm,
    private readonly destination: Destination,
  ) {
    this.access = { ...outer, undos: new UndoGroup(`the release ${helm.release}`, outer.undos) };
    this.onScopeEnd = registerUninstall(outer, helm);
    this.onClose = registerUninstall(this.access, helm);
  }

  async deploy(verb: 'install' | 'upgrade', chart: Chart, options: WaitOptions): Promise<void> {
    const { helm } = this;
    const { state, client } = this.access;
    const logs = new HookLogs(client, helm.namespace, verb);
    let hooks: ChartObject[] = [];
    let running: Promise<unknown> | undefined;

    const deploy = async (signal: AbortSignal) => {
      if (verb === 'install' && (await releaseRecords(state, helm)).length > 0) {
        const problem = `the Helm release ${helm.release} exists already in ${helm.namespace}`;
        throw new SetupError(problem, 'choose another name, or upgrade() it');
      }
      this.destination.onNamespace(helm.namespace);
      const { crds, templates } = await helm.preview(verb, chart, signal);
      hooks = templates?.filter((object) => isHook(object)) ?? [];
      await warnOfIgnoredPolicies(state, templates ?? [], signal);
      for (const object of crds) await this.track(object, signal, { isFromCrds: true });
      for (const object of [...hooks, ...(templates?.filter(isKept) ?? [])]) await this.track(object, signal);

      const flags = [`--labels=${RUN_LABEL}=${runId}`, NO_HELM_TIMEOUT];
      if (verb === 'upgrade') flags.push('--reset-values');
      // A field that the test has changed goes back to the chart's value, as it does under Helm 3.
      if (verb === 'upgrade' && (await helm.appliesServerSide(signal))) flags.push('--force-conflicts');
      const run = () => helm.runWithChart([verb, ...flags], chart, signal);
      // Helm 4 goes on before the CRDs that it has just made are served (helm/helm#32671). If it then stops with nothing
      // else written, the CRDs are waited for here and it is run again.
      const command = () =>
        run().catch(async (error: unknown) => {
          if (crds.length === 0 || signal.aborted || (await releaseRecords(state, helm)).length > 0) throw error;
          await this.waitForCrds(crds, signal);
          return run();
        });
      const takeStock = async () => {
        await this.noteChanges();
        if (!templates || hooks.length > 0) hooks = await this.findHooks(templates !== undefined);
      };
      // After a failure, the command's own error says more than one from taking stock.
      const failed = (error: unknown) => takeStock().finally(() => Promise.reject(error as Error));
      await (running = this.onClose.undo.act(() => logs.during(hooks, command).then(takeStock, failed)));
      await this.waitForCrds([...crds, ...(templates ?? [])], signal);
    };
    await within(`helm ${verb} ${helm.release}`, options, deploy).catch(async (error: unknown) => {
      if (!running || options.signal?.aborted || currentScope().signal.aborted) throw error;
      await Promise.allSettled([running]);
      throw await logs.explain(error, hooks);
    });
  }

  async test(options: WaitOptions): Promise<string> {
    const { helm } = this;
    const { client } = this.access;
    const [objects, hooks] = await within(`helm get ${helm.release}`, options, (signal) =>
      Promise.all([helm.get('manifest', signal), helm.get('hooks', signal)]),
    );
    if (!hooks.some((hook) => isHook(hook, 'test'))) {
      const fix = 'add a pod with the annotation helm.sh/hook: test';
      throw new SetupError(`the chart of ${helm.release} has no tests`, fix);
    }
    for (const workload of objects.filter((object) => isKind(object, DEPLOYMENT, STATEFUL_SET, DAEMON_SET)))
      await waitUntilSettled(new Fetch(client, this.refOf(workload)), options);

    const logs = new HookLogs(client, helm.namespace, 'test');
    const runTests = (signal: AbortSignal) =>
      this.onClose.undo.act(() => logs.during(hooks, () => helm.run(['test', helm.release, NO_HELM_TIMEOUT], signal)));
    const output = await within(`helm test ${helm.release}`, options, runTests).catch(async (error: unknown) => {
      throw options.signal?.aborted || currentScope().signal.aborted ? error : await logs.explain(error, hooks);
    });
    return output + (await logs.read(hooks));
  }

  /** The namespace is ignored for a kind that has none, and that kind may not exist yet. */
  refOf(object: ChartObject): Ref {
    const { apiVersion, kind, metadata } = object;
    return { apiVersion, kind, name: nameOf(object), namespace: metadata.namespace || this.helm.namespace };
  }

  private async waitForCrds(objects: ChartObject[], signal: AbortSignal): Promise<void> {
    const { admin } = this.access.state;
    for (const crd of objects.filter((object) => isKind(object, CRD)))
      if (await readStored(admin, this.refOf(crd), signal)) await waitUntilUsable(admin, crd, signal);
  }

  /** Puts on disk what is to become of an object that `helm uninstall` will not remove. */
  private async track(object: ChartObject, signal: AbortSignal, { isFromCrds, isOurs }: Finding = {}) {
    const { admin } = this.access.state;
    const ref = this.refOf(object);
    if (!ref.name || this.tracked.has(keyOf(ref))) return;
    this.tracked.add(keyOf(ref));
    const before = await readStored(admin, ref, signal);
    if (!before || isOurs?.(before)) {
      const isNamespaced = (await admin.resource(object).catch(unlessUnknown))?.namespaced;
      const isInside = isNamespaced && ref.namespace === this.helm.namespace;
      const staysLonger = isHook(object) ? isInside : !isFromCrds;
      (staysLonger ? this.onScopeEnd : this.onClose).leftBehind.push(ref);
      await (staysLonger ? this.onScopeEnd.undo.act(() => Promise.resolve()) : this.onClose.undo.save());
    } else if (isFromCrds ? await this.helm.appliesServerSide(signal) : !isOurs && isHook(object)) {
      const [edit, place] = [{ before }, { ...ref, namespace: before.metadata?.namespace }];
      const undo = registerUndo(this.access, { type: 'restore', ref: place, edits: [edit], recreate: !isFromCrds });
      this.atRisk.push({ ref: place, edit, undo });
      await undo.act(() => Promise.resolve());
    }
  }

  /** Records what helm did to the objects at risk, so that others' later changes to them are not taken back. */
  private async noteChanges(): Promise<void> {
    const { admin } = this.access.state;
    for (const { ref, edit, undo } of this.atRisk.splice(0)) {
      edit.after = await readStored(admin, ref, UNINTERRUPTED);
      await undo.save();
      // If a run made the original, that run's clean-up knows the replacement only by its marks.
      const metadata = marked(ref, {}, edit.before);
      if (!edit.after || Object.keys(metadata).length === 0) continue;
      const request = { method: 'PATCH', contentType: 'application/merge-patch+json', signal: UNINTERRUPTED };
      await admin.text({ ...request, path: await admin.pathTo(ref), body: { metadata } });
    }
  }

  /** The hooks as helm rendered them. Without a preview, nothing tells a new object from one that helm replaced. */
  private async findHooks(wasPreviewed: boolean): Promise<ChartObject[]> {
    const signal = AbortSignal.timeout(30_000);
    const records = await releaseRecords(this.access.state, this.helm, runId, signal);
    if (records.length === 0) return [];
    const hooks = await this.helm.get('hooks', signal);
    const installedAt = Math.min(...records.map(createdAt));
    const isNew = (found: KubernetesObject) => wasPreviewed && createdAt(found) >= installedAt;
    for (const hook of hooks) await this.track(hook, signal, { isOurs: isNew });
    return hooks;
  }
}
