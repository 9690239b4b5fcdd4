import { variable, variables } from '../os/index.js';
import type { ConnectOptions } from './config.js';

/** A function cannot be handed on, so `hookFolder` says where the config file with the `images` hook is. */
export type InheritedExisting = ConnectOptions & { kubeconfig: string; context: string; hookFolder?: string };

/** The cluster of the surrounding `kubeproof exec` or `run`: one that it started, or one that it was pointed at. */
export type Inherited = { name: string } | InheritedExisting;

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
