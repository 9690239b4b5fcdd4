import type { UndoAction } from '../cleanup/index.js';
import { aCluster, type Cluster } from '../cluster/index.js';
import { onNode, script } from '../nodes/index.js';
import type { Resource } from '../scope/index.js';
import { checkArguments, is } from '../text/index.js';
import { inject } from './fault.js';
import {
  checkReachable,
  kubeletAnswers,
  type OutageOptions,
  outageOptions,
  planRecovery,
  waitUntilNoticed,
} from './nodes.js';

// The mangle table sees pods' packets as well as the node's own, and kube-proxy never reorders it.
const RULES = [
  ['PREROUTING', '-i', 'eth0'],
  ['POSTROUTING', '-o', 'eth0'],
].map((place) => [...place, '-m', 'comment', '--comment', 'kubeproof-isolate', '-j', 'DROP']);

const DELETE_IF_THERE = `
tool=$1; shift
while "$tool" -w -t mangle -C "$@" 2>/dev/null; do "$tool" -w -t mangle -D "$@"; done`;

/** Drops every packet to and from a node, in both families. It and its pods keep running. */
export async function isolateNode(cluster: Cluster, node: string, options: OutageOptions = {}): Promise<Resource> {
  checkArguments('isolateNode', arguments, { cluster: aCluster, node: is.name, options: outageOptions });
  return inject(cluster, {
    ...options,
    title: `cut off ${node}`,
    target: `node ${node}`,
    async plan() {
      const recovery = await planRecovery(cluster, node, options);
      await checkReachable(cluster, node);
      // Nodes talk over IPv6 where the engine's network has it, even in an IPv4 cluster.
      const hasIPv6 = (await onNode(cluster, node, ['ip', '-o', 'address', 'show', 'eth0'])).includes(' inet6 ');
      const tools = hasIPv6 ? ['iptables', 'ip6tables'] : ['iptables'];
      const rules = tools.flatMap((tool) => RULES.map((rule) => ({ tool, rule })));
      const removals = rules.map(({ tool, rule }): UndoAction => ({
        type: 'exec',
        node,
        argv: script(DELETE_IF_THERE, tool, ...rule),
      }));
      return {
        undo: [...removals, ...recovery],
        async act() {
          for (const { tool, rule } of rules) await onNode(cluster, node, [tool, '-w', '-t', 'mangle', '-I', ...rule]);
          if (await kubeletAnswers(cluster, node)) throw new Error(`the API server still reaches ${node}`);
          if (options.untilNotReady) await waitUntilNoticed(cluster, node);
        },
      };
    },
  });
}
