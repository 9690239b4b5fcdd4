// Each kind of target has a driver, which points the controller at a proxy that already listens, and can kill it.
// A driver registers its own undo in the current scope before it acts, as a fault does.
import type { Login } from '../api/index.js';
import type { Cluster } from '../cluster/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';

/** In PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Route {
  /** What the proxy presents. The controller must trust it, for the name that it dials. */
  certificate: KeyPair;
  /**
   * The controller's own client certificate, if it logs in with one. The proxy shows it to the server only for a
   * caller that has proved to hold it. A token needs nothing here, since it is passed on as it came.
   */
  clientCertificate?: KeyPair;
  /** A secret that was made for this controller alone. Whoever bears it acts with that login. */
  standIn?: { token: string; login: Login };
  /** By default the API server as the cluster's kubeconfig reaches it, with its CA, proxy and tls-server-name. */
  upstream?: { server: string; ca?: string; servername?: string };
}

export interface ListeningProxy {
  /** On 127.0.0.1. */
  readonly port: number;
  /** Until this is called, every connection is closed. */
  route(route: Route): void;
  /** What it has seen lately, as lines for a timeout's message. */
  explain(): string;
  /** Resolves when the server next answers a request of the controller's that matches, or any if none is given. */
  nextAnswer(signal: AbortSignal, matches?: (request: { verb: string; resource: string }) => boolean): Promise<void>;
}

/** A controller that talks through the proxy. Closing it puts all back as it was. */
export interface Controller extends Resource {
  /** Resolves once the process is dead, with no chance to tidy up. Meanwhile the proxy lets no write through. */
  kill(): Promise<void>;
  /** Follows `kill`, with the proxy open again. Resolves once a new process is at work. */
  restart(): Promise<void>;
}

/** Resolves once the controller is at work through the proxy. */
export type Driver<T> = (
  cluster: Cluster,
  target: T,
  proxy: ListeningProxy,
  options: WaitOptions,
) => Promise<Controller>;
