import * as v from 'valibot';
import { type Cluster, openCluster } from '../cluster/index.js';
import { findEngine } from '../host/index.js';
import {
  acquireCluster,
  type ClusterRecord,
  kindProvider,
  kubeconfigOf,
  readRecord,
  readRequest,
  startOptionFields,
  type StartOptions,
  undoAbandonedFaults,
} from '../kind/index.js';
import { checkArguments, checkSettings, optionsOf, SetupError } from '../text/index.js';
import { connectCluster } from './connect.js';
import { inheritedCluster } from './inherited.js';

function open(record: ClusterRecord, onClose?: () => Promise<void>): Promise<Cluster> {
  const { name } = record;
  return openCluster({ name, kubeconfigPath: kubeconfigOf(name), provider: kindProvider(record), onClose });
}

async function openInherited(name: string): Promise<Cluster> {
  const record = await readRecord(name);
  if (!record) throw new SetupError(`the cluster ${name} has been removed`, 'run `kubeproof exec` again');
  record.engine.assertReachable?.();
  const obstacle = await undoAbandonedFaults(record);
  if (obstacle) throw new SetupError(`in ${name} ${obstacle}`, 'run the command again with --fresh');
  return open(record);
}

/**
 * A kind cluster that can run pods, resolve names, route Services and bind a volume. A healthy one made from the same
 * inputs by the same project is reused. Under `kubeproof exec`, a call with no options gives that command's cluster.
 */
export async function startCluster(options: StartOptions = {}): Promise<Cluster> {
  checkArguments('startCluster', arguments, { options: v.unknown() });
  checkSettings('startCluster()', options, optionsOf(startOptionFields), 'options');
  const inherited = inheritedCluster();
  if (inherited && Object.values(options).every((value) => value === undefined)) {
    return 'name' in inherited ? openInherited(inherited.name) : connectCluster();
  }
  await readRequest(options);
  (await findEngine())?.assertReachable?.();
  const held = await acquireCluster(options);
  try {
    return await open(held.record, () => held.close());
  } catch (error) {
    await held.close();
    throw error;
  }
}
