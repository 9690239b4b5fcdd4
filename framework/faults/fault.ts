// What all faults share. Each goes through `inject`, which cleanup/inject.ts describes.
import type { Cluster } from '../cluster/index.js';
import { optionsOf, satisfying, SetupError, waitOptions } from '../text/index.js';

export { type Fault, inject, type Plan } from '../cleanup/index.js';

export const textOrNull = satisfying((value) => typeof value === 'string' || value === null, 'a string, or null');
export const faultOptions = optionsOf(waitOptions);

export async function checkNode(cluster: Cluster, node: string): Promise<'control-plane' | 'worker'> {
  const nodes = await cluster.nodeProvider().nodes();
  const found = nodes.find(({ name }) => name === node);
  if (found) return found.role;
  throw new SetupError(`${cluster.name} has no node "${node}"`, `use ${nodes.map(({ name }) => name).join(' or ')}`);
}
