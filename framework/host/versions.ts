import { SetupError } from '../text/index.js';

export const defaultKubernetes = '1.34.3';

export const toolVersions = { kind: '0.31.0', kubectl: '1.34.3', helm: '3.19.0' } as const;

/** Accepts `1.34.3` and `v1.34.3`. */
export function parseKubernetesVersion(text: string): string {
  const version = /^v?(1\.\d+\.\d+)$/.exec(String(text).trim())?.[1];
  if (version) return version;
  throw new SetupError(`"${text}" is not a Kubernetes version`, `give all three numbers, as in ${defaultKubernetes}`);
}
