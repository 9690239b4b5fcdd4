import { concurrently, useNamespace } from 'kubeproof/mocha';
import { checkArguments, is, optionsOf, wholeNumber } from '#arguments';
import { enforceRestricted as labels, raceGroup, schemas } from '../support/index.js';
import { generatedCases } from './cases/generated.js';
import { lastingMismatchCases } from './cases/lasting-mismatches.js';
import { lifecycleCases } from './cases/lifecycle.js';
import { mirroringCases } from './cases/mirroring.js';
import { nameCases } from './cases/names.js';
import { portCases } from './cases/ports.js';
import { raceSchedules, raceSearches } from './cases/races.js';
import { readinessCases } from './cases/readiness.js';
import { scaleCase, scriptedCases } from './cases/scripted.js';
import { selectionCases } from './cases/selection.js';
import { withDefaults, type EndpointsSuiteOptions } from './support/settings.js';

export { judgeEndpoints, type EndpointsOracleOptions } from './oracle/index.js';
export type { EndpointsState } from './oracle/state.js';
export {
  expectedBackends,
  expectedRecords,
  judgeCalls,
  judgeDnsAnswer,
  type ServiceCall,
  type ServiceTarget,
} from './oracle/traffic.js';
export type { EndpointsSuiteOptions };

/** Registers the mocha tests of a Service's slices, Endpoints, routes and DNS records. */
export function endpointsSuite(options: EndpointsSuiteOptions = {}): void {
  checkArguments('endpointsSuite', arguments, {
    options: optionsOf({
      lag: schemas.lag,
      maxEndpointsPerSlice: wholeNumber(1),
      clusterDomain: is.name,
      seeds: schemas.seeds,
      searchBudget: schemas.budget,
    }),
  });
  const chosen = withDefaults(options);

  describe('endpoints', () => {
    const clients = useNamespace({ scope: 'suite', labels });
    const settings = { ...chosen, clients };

    concurrently('a Service', { labels }, (scenario) => {
      // The cases that wait longest come first.
      const groups = [
        lastingMismatchCases,
        readinessCases,
        lifecycleCases,
        generatedCases,
        scriptedCases,
        portCases,
        selectionCases,
        nameCases,
        mirroringCases,
      ];
      for (const addCases of groups) addCases(scenario, settings);
    });
    describe('a large Service', () => scaleCase(useNamespace({ labels }), settings));
    raceGroup(
      { resources: ['endpointslices', 'endpoints', 'services', 'pods'], budget: chosen.searchBudget },
      (group) => {
        raceSchedules(group, settings);
        raceSearches(group, settings);
      },
    );
  });
}
