// What the drivers of controllers in the cluster share. Each puts a relay next to the controller, on its loopback, and
// the relay's tunnel ends at the proxy. The controller trusts both the proxy's certificate and the cluster's CA, and
// dials a name that both certificates have. So when this process is gone, the relay can join it to the API server
// itself, and it works on until the next command restores it.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { newRelay, type Relay, type Tunnel } from '../cluster/index.js';
import { InconclusiveError } from '../history/index.js';
import { plural } from '../text/index.js';
import type { ListeningProxy } from './driver.js';

/** An API server's certificate has this name, and hardly any client dials it. */
export const SERVER_NAME = 'kubernetes.default';

/** How long a controller has started no watch when it counts as having them all. client-go looks every 100 ms. */
const SETTLED = 300;

/** On the host's network its ports must be free, so they are below those of NodePorts and outgoing connections. */
export function relayTo(fallback: { host: string; port: string }): Relay & { port: number } {
  const port = randomInt(20_000, 29_999);
  return { ...newRelay({ host: '127.0.0.1', port, controlPort: port + 1, fallback }), port };
}

/** Listens from now on, and resolves once such a request has been answered and no more watches are being started. */
export function atWork(
  proxy: ListeningProxy,
  signal: AbortSignal,
  isFirst: (request: { verb: string; resource: string }) => boolean,
): Promise<void> {
  const working = (async () => {
    await proxy.nextAnswer(signal, isFirst);
    const seen = new Set<string>();
    for (let isBusy = true; isBusy;) {
      const over = new AbortController();
      const both = AbortSignal.any([signal, over.signal]);
      const isNew = ({ verb, resource }: { verb: string; resource: string }) =>
        verb === 'watch' && !seen.has(resource) && !!seen.add(resource);
      const next = proxy.nextAnswer(both, isNew).then(() => true);
      isBusy = await Promise.race([next, sleep(SETTLED, false, { signal: both })]).finally(() => over.abort());
    }
  })();
  working.catch(() => undefined);
  return working;
}

/** A test must not pass on a record that has a gap. */
export function assertNoBypass(controller: string, tunnels: Iterable<Tunnel>): void {
  const count = [...tunnels].reduce((sum, { bypassed }) => sum + bypassed, 0);
  if (count === 0) return;
  throw new InconclusiveError(
    `the tunnel to ${controller} was down for so long that ${plural(count, 'connection')} went round the proxy, unseen`,
  );
}
