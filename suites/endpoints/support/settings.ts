import { inspect } from 'node:util';
import type { Namespace } from 'kubeproof';
import type { EndpointsOracleOptions } from '../oracle/index.js';

export interface EndpointsSuiteOptions extends EndpointsOracleOptions {
  /** How long slices, Endpoints or routes may trail the pods, in milliseconds. The default is 15 s. */
  lag?: number;
  /** The default is `cluster.local`. */
  clusterDomain?: string;
  /** The seeds of the generated scenarios in the default run. */
  seeds?: readonly number[];
}

export interface Settings extends Required<EndpointsSuiteOptions> {
  /** One client pod makes every case's calls, since starting pods is most of the suite's time. */
  clients: { readonly ns: Namespace };
}

export function withDefaults(options: EndpointsSuiteOptions): Required<EndpointsSuiteOptions> {
  const {
    // The slice controller backs off for 1, 2, 4 and 8 s while its own cache is behind.
    lag = 15_000,
    maxEndpointsPerSlice = 100,
    clusterDomain = 'cluster.local',
    // Each of these has every kind of operation.
    seeds = [5, 9, 11],
    ...unknown
  } = options;
  const refuse = (problem: string): never => {
    throw new TypeError(`endpointsSuite(${inspect(options)}): ${problem}`);
  };
  if (Object.keys(unknown).length > 0) refuse('the options are lag, maxEndpointsPerSlice, clusterDomain and seeds');
  if (!Number.isFinite(lag) || lag < 1000) refuse('lag is in milliseconds, and must be at least 1000');
  if (!Number.isInteger(maxEndpointsPerSlice) || maxEndpointsPerSlice < 1) {
    refuse('maxEndpointsPerSlice must be a whole number of at least 1');
  }
  if (!Array.isArray(seeds) || !seeds.every(Number.isSafeInteger)) refuse('seeds must be an array of whole numbers');
  return { lag, maxEndpointsPerSlice, clusterDomain, seeds };
}
