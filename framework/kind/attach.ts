import type { GenericContainer } from 'testcontainers';
import { docker, pointTestcontainersAt } from '../host/index.js';
import type { NodeProvider } from '../nodes/index.js';
import { resourceOf } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { type ClusterAddress, listNodes } from './nodes.js';
import { ATTACHED_LABEL } from './remove.js';

/** Starts a container on the nodes' Docker network, where pods can reach it. */
export async function attach(
  cluster: ClusterAddress & { fromPackages: boolean },
  definition: GenericContainer,
): ReturnType<NodeProvider['attach']> {
  const [node] = await listNodes(cluster);
  if (!node) throw new SetupError(`${cluster.name} has no nodes`, 'start it again with `kubeproof up`');
  pointTestcontainersAt(cluster.engine, cluster.fromPackages);
  const container = await definition
    .withNetworkMode(node.network)
    .withLabels({ [ATTACHED_LABEL]: cluster.name })
    .start();
  const resource = resourceOf(() => container.stop());
  try {
    const format = '{{range .NetworkSettings.Networks}}{{.IPAddress}} {{.GlobalIPv6Address}} {{end}}';
    const { stdout } = await docker(cluster.engine, ['container', 'inspect', '--format', format, container.getId()]);
    return { container, ips: stdout.split(/\s+/).filter(Boolean), ...resource };
  } catch (error) {
    await resource.close();
    throw error;
  }
}
