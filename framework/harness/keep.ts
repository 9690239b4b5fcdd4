import type { Cluster } from '../cluster/index.js';
import { inheritedCluster } from '../launch/index.js';
import type { Scope } from '../scope/index.js';
import { progress, shellWord } from '../text/index.js';

function announce({ client, kubeconfigPath, provider }: Cluster, namespace: string): void {
  const inherited = inheritedCluster();
  // The command line's copy of the user's kubeconfig is gone by the time that this is typed.
  const isCopy = inherited && 'kubeconfig' in inherited && inherited.kubeconfig === kubeconfigPath;
  const target = [...(isCopy ? [] : ['--kubeconfig', kubeconfigPath]), '--context', client.login.context];
  // `exec` supplies kubectl, and is the only way into the private engine's network.
  const kubectl = provider ? ['npx', 'kubeproof', 'exec', ...target, '--', 'kubectl'] : ['kubectl', ...target];
  const command = [...kubectl, '-n', namespace, 'get', 'all'].map(shellWord).join(' ');
  progress(`kept the namespace ${namespace} until the next test run:\n  ${command}`);
}

/** Leaves in the cluster what a scope made, and what its suites and `setup` made. Faults are undone all the same. */
export function keep(scope: Scope): void {
  if (!scope.parent || scope.closed || scope.kept) return;
  scope.kept = true;
  const inherited = new Set(scope.parent.namespaces().map(({ name }) => name));
  for (const { name, cluster } of scope.namespaces()) if (!inherited.has(name)) announce(cluster as Cluster, name);
  keep(scope.parent);
}
