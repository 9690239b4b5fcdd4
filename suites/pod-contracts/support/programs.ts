// Runs the programs of the fixture's contracts.cjs.
import type { V1Pod } from '@kubernetes/client-node';
import { createServingCertificate, waitUntilReady, type Namespace } from 'kubeproof';
import { startPod, type PodOptions } from './pods.js';

export const CONTROL_PORT = 8079;

interface ProgramOptions extends PodOptions {
  env?: Record<string, string>;
}

/** The pod has the program's name. */
export function startProgram(ns: Namespace, program: string, options: ProgramOptions = {}): Promise<V1Pod> {
  const { env = {}, container, ...pod } = options;
  return startPod(ns, program, {
    ...pod,
    labels: { app: program },
    container: {
      command: ['node', '/app/contracts.cjs', program],
      env: Object.entries(env).map(([name, value]) => ({ name, value })),
      ...container,
    },
  });
}

export async function askProgram<T>(ns: Namespace, program: string, path: string): Promise<T> {
  return JSON.parse(await ns.callPod(program, CONTROL_PORT, path)) as T;
}

/** Mounts these folders of /var/lib/kubelet where the kubelet has them. */
export function withKubeletFolders(...folders: string[]): PodOptions {
  const mounts = folders.map((folder, index) => ({ name: `kubelet-${index}`, path: `/var/lib/kubelet/${folder}` }));
  return {
    volumes: mounts.map(({ name, path }) => ({ name, hostPath: { path, type: 'Directory' } })),
    container: {
      // Or the container would keep other pods' volumes mounted.
      volumeMounts: mounts.map(({ name, path }) => ({ name, mountPath: path, mountPropagation: 'HostToContainer' })),
    },
  };
}

/** Starts a program that the API server calls, and gives what a webhook or an APIService needs to reach it. */
export async function startBackend(
  ns: Namespace,
  program: string,
  options: ProgramOptions = {},
): Promise<{ service: { namespace: string; name: string }; caBundle: string }> {
  const { secretName, caBundle } = await createServingCertificate(ns, program);
  const spec = { selector: { app: program }, ports: [{ port: 443, targetPort: 8443 }] };
  const service = await ns.apply({ apiVersion: 'v1', kind: 'Service', metadata: { name: program }, spec });
  await startProgram(ns, program, {
    ...options,
    volumes: [{ name: 'tls', secret: { secretName } }],
    container: { volumeMounts: [{ name: 'tls', mountPath: '/tls' }] },
  });
  await waitUntilReady(service);
  return { service: { namespace: ns.name, name: program }, caBundle };
}
