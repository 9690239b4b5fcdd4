import type { V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../api/index.js';
import { nameOf } from '../objects/index.js';
import { type WaitOptions, within } from '../scope/index.js';

/** A pod's name, or the pod itself. */
export type PodRef = string | V1Pod;

export interface PodTarget {
  api: ApiClient;
  namespace: string;
  name: string;
}

/** An operation on a pod failed for a reason of the pod's own. */
export class PodError extends Error {
  override readonly name = 'PodError';

  /** @internal */
  constructor(
    /** Says which reason, for a program to decide by. */
    readonly code: 'CannotRun' | 'CopyFailed' | 'Finished' | 'NotMetrics' | 'NotRunning' | 'TooMuchOutput',
    message: string,
  ) {
    super(message);
  }
}

export function podTarget(api: ApiClient, namespace: string, pod: PodRef): PodTarget {
  return { api, namespace, name: typeof pod === 'string' ? pod : nameOf(pod) };
}

export function podPath({ namespace, name }: Pick<PodTarget, 'namespace' | 'name'>, suffix = ''): string {
  return `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(name)}${suffix}`;
}

export function readPod(target: PodTarget, signal?: AbortSignal): Promise<V1Pod> {
  return target.api.request<V1Pod>({ path: podPath(target), signal });
}

/** The container that kubectl would choose. */
export function defaultContainerOf(pod: V1Pod): string | undefined {
  const names = pod.spec?.containers.map(({ name }) => name) ?? [];
  const annotated = pod.metadata?.annotations?.['kubectl.kubernetes.io/default-container'];
  return names.find((name) => name === annotated) ?? names[0];
}

/** The options of `callPod`. */
export interface CallPodOptions extends WaitOptions {
  /** `GET` by default, or `POST` if there is a body. */
  method?: string;
  /** Text and bytes go as they are; anything else as JSON. */
  body?: unknown;
}

/** An HTTP request through the API server's pod proxy. A status from 300 up is an ApiError. */
export async function callPod(
  target: PodTarget,
  port: number,
  path: string,
  options: CallPodOptions = {},
): Promise<string> {
  const { method = options.body === undefined ? 'GET' : 'POST', body, timeout } = options;
  const proxied = podPath(target, `:${port}/proxy/${path.replace(/^\//, '')}`);
  return within(`${method} ${path} on pod ${target.name}`, options, (signal) =>
    target.api.text({ method, path: proxied, body, signal, timeout }),
  );
}
