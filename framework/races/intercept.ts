import { basename } from 'node:path';
import * as v from 'valibot';
import { aCluster, type Cluster } from '../cluster/index.js';
import { spawnOptions } from '../os/index.js';
import { aCommand } from '../pods/index.js';
import { currentScope, type WaitOptions } from '../scope/index.js';
import {
  checkArguments,
  fields,
  is,
  isRecord,
  oneOf,
  optionalKeys,
  optionsOf,
  satisfying,
  type Schema,
  SetupError,
  startOf,
  waitOptions,
} from '../text/index.js';
import { Fetch } from '../watch/index.js';
import { driveCommand } from './command.js';
import { driveComponent } from './component.js';
import type { Controller } from './driver.js';
import { ProxyInterception } from './interception.js';
import { Proxy } from './proxy.js';
import { Traffic } from './traffic.js';
import type { Interception, Target } from './types.js';
import { driveWorkload } from './workload.js';

const TARGETS = {
  component: fields({ component: oneOf('kube-controller-manager') }),
  workload: fields({
    workload: satisfying((value) => value instanceof Fetch, "a fetch, as in ns.get('Deployment', 'operator')"),
    container: v.optional(is.name),
  }),
  command: fields({ command: aCommand, ...optionalKeys(spawnOptions) }),
};

export const aTarget: Schema = v.lazy(
  (given) =>
    Object.entries(TARGETS).find(([key]) => isRecord(given) && key in given)?.[1] ??
    satisfying(() => false, "{ command: argv }, { workload: fetch } or { component: 'kube-controller-manager' }"),
);

/** What is being intercepted in this process. Other processes wait for the cluster's lock. */
const taken = new Set<string>();

/** `key` is the same for two targets that are one controller. */
function identify(target: Target): { name: string; key: unknown } {
  if ('component' in target) return { name: target.component, key: target };
  if ('workload' in target) return { name: String(target.workload), key: String(target.workload) };
  const { command, env, cwd } = target;
  const [file = '', ...args] = command;
  return { name: startOf([basename(file), ...args].join(' ').replace(/\s+/g, ' '), 60), key: [command, env, cwd] };
}

function drive(cluster: Cluster, target: Target, proxy: Proxy, options: WaitOptions): Promise<Controller> {
  if ('command' in target) return driveCommand(cluster, target, proxy, options);
  if ('workload' in target) return driveWorkload(cluster, target, proxy, options);
  return driveComponent(cluster, target, proxy, options);
}

/** Puts a proxy between a controller and the API server until the test ends, and resolves once it works through it. */
export async function intercept(cluster: Cluster, target: Target, options: WaitOptions = {}): Promise<Interception> {
  checkArguments('intercept', arguments, { cluster: aCluster, target: aTarget, options: optionsOf(waitOptions) });
  const scope = currentScope();
  const { name, key } = identify(target);
  const claim = JSON.stringify([cluster.stateDir, key]);
  if (taken.has(claim)) {
    const fix = 'share one interception, made in a `before` hook, or close the first before making another';
    throw new SetupError(`${name} is being intercepted already`, fix);
  }
  const traffic = new Traffic(name);
  const proxy = new Proxy(cluster.client.login, traffic);
  const ending = scope.defer(`close the proxy of ${name}`, () => proxy.close().finally(() => taken.delete(claim)));
  taken.add(claim);
  scope.emit({ type: 'interception', traffic });
  try {
    await proxy.listen();
    return new ProxyInterception(proxy, await drive(cluster, target, proxy, options), scope, ending);
  } catch (error) {
    await ending.close();
    throw error;
  }
}
