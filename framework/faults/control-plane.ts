import type { UndoAction } from '../cleanup/index.js';
import { aCluster, type Cluster } from '../cluster/index.js';
import {
  type Component,
  COMPONENTS,
  controlPlaneNodes,
  healthOf,
  killComponent,
  manifestPath,
  onNode,
  runComponent,
  UNTIL_DEADLINE,
  waitUntilControlPlaneServes,
} from '../nodes/index.js';
import { retry } from '../retry/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';
import { checkArguments, is, SetupError } from '../text/index.js';
import { controllersIn, findController, flagIn, withFlag } from './component-flags.js';
import { faultOptions, inject, type Plan, textOrNull } from './fault.js';

const MANAGER = 'kube-controller-manager';

/** Restarts a component on every control-plane node, with the manifest that `edit` gives. */
async function planRestart(cluster: Cluster, component: Component, edit = (text: string) => text): Promise<Plan> {
  const copies: { node: string; manifest: string; edited: string }[] = [];
  for (const node of await controlPlaneNodes(cluster)) {
    const manifest = await onNode(cluster, node, ['cat', manifestPath(component)]);
    copies.push({ node, manifest, edited: edit(manifest) });
  }
  const restores = copies.map(({ node, manifest }): UndoAction => ({
    type: 'run-component',
    node,
    component,
    manifest,
  }));
  // The others may lose their leases and restart while the API server is away.
  const isApiServer = component === 'kube-apiserver';
  return {
    undo: isApiServer ? [...restores, { type: 'await-control-plane' }] : restores,
    async act() {
      for (const { node } of copies) await killComponent(cluster, node, component);
      for (const { node, edited } of copies) await runComponent(cluster, node, component, edited);
      if (isApiServer) await waitUntilControlPlaneServes(cluster);
    },
  };
}

/** Only the leader lists any. */
async function runningControllers(cluster: Cluster): Promise<string[]> {
  const nodes = await controlPlaneNodes(cluster);
  const running = (await Promise.all(nodes.map((node) => healthOf(cluster, node, MANAGER)))).flatMap(controllersIn);
  if (running.length === 0) throw new Error('the controller manager has not started its controllers');
  return running;
}

/** A controller manager is healthy before it has started its controllers. */
async function waitForControllers(cluster: Cluster, wanted: string[], stopped?: string): Promise<void> {
  const check = async (): Promise<void> => {
    const running = await runningControllers(cluster);
    const missing = wanted.filter((name) => name !== stopped && !running.includes(name));
    if (missing.length > 0) throw new Error(`not started yet: ${missing.join(', ')}`);
    if (stopped && running.includes(stopped)) throw new Error(`${stopped} is still running`);
  };
  await retry.untilSuccess(check, { title: 'starting the controllers', ...UNTIL_DEADLINE, delay: 250 });
}

async function planManagerRestart(cluster: Cluster, without?: string): Promise<Plan> {
  const running = await retry.untilSuccess(() => runningControllers(cluster), {
    title: 'listing the controllers',
    ...UNTIL_DEADLINE,
  });
  const stopped = without === undefined ? undefined : findController(running, without);
  // The first entry that matches a controller decides.
  const stop = (text: string): string =>
    withFlag(text, 'controllers', `-${stopped},${flagIn(text, 'controllers') ?? '*'}`);
  const restart = await planRestart(cluster, MANAGER, stopped ? stop : undefined);
  return {
    undo: restart.undo,
    act: () => restart.act().then(() => waitForControllers(cluster, running, stopped)),
    recovered: () => waitForControllers(cluster, running),
  };
}

/** Kills the controller manager. Resolves when a new one runs all the controllers again. */
export async function restartControllerManager(cluster: Cluster, options: WaitOptions = {}): Promise<Resource> {
  checkArguments('restartControllerManager', arguments, { cluster: aCluster, options: faultOptions });
  const plan = (): Promise<Plan> => planManagerRestart(cluster);
  return inject(cluster, { ...options, title: 'restart the controller manager', target: MANAGER, plan });
}

/** Restarts the controller manager without one controller, such as `job` or `endpointslice`. */
export async function stopController(cluster: Cluster, name: string, options: WaitOptions = {}): Promise<Resource> {
  checkArguments('stopController', arguments, { cluster: aCluster, name: is.name, options: faultOptions });
  const plan = (): Promise<Plan> => planManagerRestart(cluster, name);
  return inject(cluster, { ...options, title: `stop the controller ${name}`, target: MANAGER, plan });
}

/** Kills the API server. Resolves when a new one is ready. */
export async function restartApiServer(cluster: Cluster, options: WaitOptions = {}): Promise<Resource> {
  checkArguments('restartApiServer', arguments, { cluster: aCluster, options: faultOptions });
  const plan = (): Promise<Plan> => planRestart(cluster, 'kube-apiserver');
  return inject(cluster, { ...options, title: 'restart the API server', target: 'kube-apiserver', plan });
}

/** Restarts a control-plane component with one flag set, or with `null` removed. Resolves when it is healthy so. */
export async function setComponentFlag(
  cluster: Cluster,
  component: Component,
  flag: string,
  value: string | null,
  options: WaitOptions = {},
): Promise<Resource> {
  checkArguments('setComponentFlag', arguments, {
    cluster: aCluster,
    component: is.name,
    flag: is.name,
    value: textOrNull,
    options: faultOptions,
  });
  return inject(cluster, {
    ...options,
    title: value === null ? `run ${component} without ${flag}` : `run ${component} with ${flag}=${value}`,
    target: component,
    plan() {
      if (!COMPONENTS.includes(component)) {
        throw new SetupError(`"${component}" is not a control-plane component`, `use ${COMPONENTS.join(', ')}`);
      }
      return planRestart(cluster, component, (manifest) => withFlag(manifest, flag, value));
    },
  });
}
