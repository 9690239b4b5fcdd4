// kind publishes the API server on the engine's own loopback. Where the engine is another machine or container, as with
// GitLab's dind, the cluster would pass every check made through `docker exec` and then refuse this process.
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import type { Engine } from '../host/index.js';
import { hasErrorCode } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import type { KindConfig } from './config.js';

const isLoopback = (address: string): boolean => /^(127\.|::1$)/.test(address);
const isEverywhere = (address: string): boolean => ['0.0.0.0', '::'].includes(address);

const PUBLISH =
  "set networking.apiServerAddress to 0.0.0.0 in a kind config, if that machine's network may reach the cluster";

/** The engine's host, if it is known to be another than this one. */
export async function remoteHostOf({ endpoint }: Pick<Engine, 'endpoint'>): Promise<string | undefined> {
  if (!/^(tcp|ssh|https?):/.test(endpoint) || !URL.canParse(endpoint)) return undefined;
  const { hostname } = new URL(endpoint);
  // A name that only ssh's own config knows is not this machine's.
  const found = await lookup(hostname.replace(/^\[|\]$/g, '')).catch(() => undefined);
  return !hostname || (found && isLoopback(found.address)) ? undefined : hostname;
}

/** A fixed port is taken to be one that the user forwards. */
export async function checkPublishedAddress(
  engine: Pick<Engine, 'endpoint'>,
  { networking }: KindConfig,
): Promise<void> {
  if (networking?.apiServerPort || !isLoopback(networking?.apiServerAddress || '127.0.0.1')) return;
  const host = await remoteHostOf(engine);
  if (!host) return;
  throw new SetupError(
    `the Docker engine is on ${host}, and kind would publish the API server on that machine's loopback, out of reach from here`,
    `${PUBLISH}; or set networking.apiServerPort and forward that port`,
  );
}

/** kind writes the address that it listens on. The server's certificate is always good for `localhost`. */
export function pointAtHost(kubeconfig: string, host: string): string {
  return kubeconfig.replace(
    /^( *)server: https:\/\/\[?(.+?)\]?:(\d+)$/m,
    (line, space: string, address: string, port: string) =>
      isEverywhere(address) ? `${space}server: https://${host}:${port}\n${space}tls-server-name: localhost` : line,
  );
}

/** A container that was given the host's Docker socket looks local, so only a connection tells. */
export async function checkConnection(kubeconfig: string): Promise<void> {
  const [, address, port] = /^ *server: https:\/\/\[?(.+?)\]?:(\d+)$/m.exec(kubeconfig) ?? [];
  if (!address || !isLoopback(address)) return;
  const socket = connect({ host: address, port: Number(port) });
  try {
    await once(socket, 'connect', { signal: currentScope().signal });
  } catch (cause) {
    if (!hasErrorCode(cause, 'ECONNREFUSED')) throw cause;
    throw new SetupError(
      `the cluster runs, but its API server is at ${address}:${port} on the Docker engine's machine, and not on this one`,
      "in a container with the host's Docker socket, use the host's network (--network host), or Docker in Docker",
    );
  } finally {
    socket.destroy();
  }
}
