// A node's routes to the other nodes' pods are lost when it restarts, and theirs to it go stale if its address changes.
// Nothing in the API says when they are back: kindnet has no probe, and makes them 10 s after it starts. In the same
// pass it writes its CNI config again, over whatever has been chained into it. So the nodes themselves are asked.
import type { V1Node } from '@kubernetes/client-node';
import { isRunning, type NodeAccess, onNode, providerOf, script, UNTIL_DEADLINE } from '../nodes/index.js';
import { retry } from '../retry/index.js';

// A node whose kindnet has been taken away prints nothing, since nothing would bring its routes back.
const READ_NETWORK = `
config=/etc/cni/net.d/10-kindnet.conflist
if [ -e $config ]; then
  pgrep -x kindnetd >/dev/null || exit 0
  stat -c 'written %y' $config
fi
ip -4 route show
ip -6 route show || true`;

interface PodNetwork {
  /** Each as "A to the pods of B (range)", for the routes that lead to B's present address. */
  routes: string[];
  /** When kindnet's config on the node in question was written. */
  written?: string;
}

async function readPodNetwork(access: NodeAccess, nodes: string[], subject: string): Promise<PodNetwork> {
  const [{ items }, outputs] = await Promise.all([
    access.client.request<{ items: V1Node[] }>({ path: '/api/v1/nodes' }),
    Promise.all(nodes.map((node) => onNode(access, node, script(READ_NETWORK)))),
  ]);
  const routes = nodes.flatMap((from, index) =>
    items.flatMap(({ metadata, spec, status }) => {
      const to = metadata?.name ?? '';
      if (!nodes.includes(to) || ![from, to].includes(subject)) return [];
      const lines = outputs[index]?.split('\n') ?? [];
      const isRouted = (range: string): boolean =>
        (status?.addresses ?? []).some(({ address }) =>
          lines.some((line) => line.startsWith(`${range} via ${address} `)),
        );
      return (spec?.podCIDRs ?? []).filter(isRouted).map((range) => `${from} to the pods of ${to} (${range})`);
    }),
  );
  return { routes, written: /^written .*/m.exec(outputs[nodes.indexOf(subject)] ?? '')?.[0] };
}

/** Notes the routes from and to a node's pods. The result waits until they are back after its restart. */
export async function notePodRoutes(access: NodeAccess, node: string): Promise<() => Promise<void>> {
  const all = (await providerOf(access).nodes()).map(({ name }) => name);
  const running = await Promise.all(all.map((name) => isRunning(access, name)));
  const nodes = all.filter((_, index) => running[index]);
  const before = await readPodNetwork(access, nodes, node);
  const check = async (): Promise<void> => {
    const { routes, written } = await readPodNetwork(access, nodes, node);
    const missing = before.routes.find((route) => !routes.includes(route));
    if (missing) throw new Error(`there is no route yet from ${missing}`);
    if (before.written && (!written || written === before.written))
      throw new Error(`kindnet on ${node} has not written its config yet`);
  };
  return () => retry.untilSuccess(check, { title: `waiting for ${node}'s pod network`, ...UNTIL_DEADLINE, delay: 250 });
}
