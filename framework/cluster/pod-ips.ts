import { ipsOf, type Selector } from '../objects/index.js';
import { waitUntilPodsAreReady } from '../wait/index.js';
import type { Cluster } from './cluster.js';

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
