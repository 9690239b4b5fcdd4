import type { ConnectOptions } from './existing.js';

/** The cluster of the surrounding `kubeproof exec` or `run`: one that it started, or one that it was pointed at. */
export type Inherited = { name: string } | Required<ConnectOptions>;

export function inheritanceEnv(cluster: Inherited): Record<string, string> {
  return { KUBEPROOF_CLUSTER: JSON.stringify(cluster) };
}

export function inheritedCluster(): Inherited | undefined {
  const text = process.env.KUBEPROOF_CLUSTER;
  return text?.startsWith('{') ? (JSON.parse(text) as Inherited) : undefined;
}

/** Whether this process runs under `kubeproof exec` or `run`, where a bare `startCluster()` gives their cluster. */
export function insideExec(): boolean {
  return inheritedCluster() !== undefined;
}
