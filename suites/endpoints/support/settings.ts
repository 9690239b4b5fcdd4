import type { Namespace } from 'kubeproof';
import { defaultSearchBudget, type Race } from '../../support/index.js';
import type { EndpointsOracleOptions } from '../oracle/index.js';

/** The options of `endpointsSuite`. */
export interface EndpointsSuiteOptions extends EndpointsOracleOptions {
  /** How long slices, Endpoints or routes may trail the pods, in milliseconds. The default is 15 s. */
  lag?: number;
  /** The DNS suffix of the Services' names. The default is `cluster.local`. */
  clusterDomain?: string;
  /** The seeds of the generated scenarios in the default run. */
  seeds?: readonly number[];
  /** How many milliseconds each search for races may take, under `--slow`. The default is 2 minutes. */
  searchBudget?: number;
}

export interface Settings extends Required<EndpointsSuiteOptions> {
  /** One client pod makes every case's calls, since starting pods is most of the suite's time. */
  clients: { readonly ns: Namespace };
  /** Set while the controller manager is being disturbed. */
  race?: Race;
}

export function withDefaults(options: EndpointsSuiteOptions): Required<EndpointsSuiteOptions> {
  const {
    // The slice controller backs off for 1, 2, 4 and 8 s while its own cache is behind.
    lag = 15_000,
    maxEndpointsPerSlice = 100,
    clusterDomain = 'cluster.local',
    // Each of these has every kind of operation.
    seeds = [5, 9, 11],
    searchBudget = defaultSearchBudget,
  } = options;
  return { lag, maxEndpointsPerSlice, clusterDomain, seeds, searchBudget };
}
