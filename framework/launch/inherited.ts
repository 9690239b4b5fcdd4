import { variable, variables } from '../os/index.js';

/** The cluster of the surrounding `kubeproof exec` or `run`: one that it started, or one that it was pointed at. */
export type Inherited = { name: string } | { kubeconfig: string; context: string };

export function inheritanceEnv(cluster: Inherited): Record<string, string> {
  return variables({ CLUSTER: JSON.stringify(cluster) });
}

export function inheritedCluster(): Inherited | undefined {
  const text = variable('CLUSTER');
  return text?.startsWith('{') ? (JSON.parse(text) as Inherited) : undefined;
}

/** Whether this process runs under `kubeproof exec` or `run`, where a bare `startCluster()` gives their cluster. */
export function insideExec(): boolean {
  return inheritedCluster() !== undefined;
}
