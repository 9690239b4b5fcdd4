import { type WaitOptions, within } from '../scope/index.js';
import { assertPort, podPath, type PodTarget } from './pod-target.js';

export interface CallPodOptions extends WaitOptions {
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
  assertPort(port);
  const { method = options.body === undefined ? 'GET' : 'POST', body, timeout } = options;
  const proxied = podPath(target, `:${port}/proxy/${path.replace(/^\//, '')}`);
  return within(`${method} ${path} on pod ${target.name}`, options, (signal) =>
    target.api.text({ method, path: proxied, body, signal, timeout }),
  );
}
