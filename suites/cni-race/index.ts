import { concurrently, disruptive, useCluster, useNamespace } from 'kubeproof/mocha';
import { checkArguments, optionsOf, satisfying } from '#arguments';
import { leftAloneCases } from './cases/left-alone.js';
import { modeCases } from './cases/modes.js';
import { restartCase, searchCases } from './cases/races.js';
import { crowdCase, troubleCases } from './cases/trouble.js';
import { knownBugsSchema, type RepairKnownBug } from './known-bugs.js';
import type { BaseRepairContract, RepairContract } from './oracle/observation.js';
import { driverSchema, type CniRaceDriver } from './support/driver.js';
import type { RaceOptions } from './support/race.js';
import { referenceDriver } from './support/reference-driver.js';
import { runCase } from './support/run-case.js';

export type { RepairKnownBug } from './known-bugs.js';
export type { CniRaceDriver, RepairSystem } from './support/driver.js';
export { istioDriver, type IstioDriverOptions } from './support/istio-driver.js';
export { referenceDriver, type ReferenceDriverOptions } from './support/reference-driver.js';
export { judgeCniRepair } from './oracle/index.js';
export type {
  BaseRepairContract,
  RepairContract,
  RepairCount,
  RepairFinding,
  RepairMode,
  RepairObservation,
  RepairSettings,
} from './oracle/observation.js';

/** The options of `cniRaceSuite`. */
export interface CniRaceOptions<C extends BaseRepairContract = RepairContract> {
  /** The repair system to test. The default is `referenceDriver()`. */
  driver?: CniRaceDriver<C>;
  /** How long a pod may take to break, or to be dealt with. The default of 120 s outlasts three restart back-offs. */
  patience?: number;
  /** Findings to report as known instead of as failures. The default is the driver's `knownBugs`. */
  known?: RepairKnownBug[];
}

/** Registers the mocha tests of the CNI race and its repair. */
export function cniRaceSuite(options: CniRaceOptions<BaseRepairContract> = {}): void {
  checkArguments('cniRaceSuite', arguments, {
    options: optionsOf({
      driver: driverSchema,
      patience: satisfying((value) => Number.isFinite(value) && Number(value) > 0, 'a positive number of milliseconds'),
      known: knownBugsSchema,
    }),
  });
  const { driver = referenceDriver(), patience = 120_000, known = driver.knownBugs ?? [] } = options;
  const timeout = 3 * patience + 60_000;
  // The long cases go first. The crowd goes last, since every pod that waits behind it restarts for nothing.
  const cases = [
    restartCase(driver),
    ...troubleCases(driver),
    ...leftAloneCases(driver),
    ...modeCases(driver),
    crowdCase(driver),
    ...searchCases(driver, known),
  ];
  const together = cases.filter((each) => driver.sideBySide && !each.disruptive);

  describe('cni-race', () => {
    useCluster().skipUnless({ kind: true });

    if (together.length > 0) {
      describe(driver.name, () => {
        const client = useNamespace({ scope: 'suite' });
        let probe: ReturnType<RaceOptions['probe']>;
        before('start the client pod', async function () {
          this.timeout(timeout);
          await (probe = client.ns.probe());
        });
        concurrently('side by side', (scenario) => {
          for (const each of together) {
            const { title, needs, slow } = each;
            scenario(title, { needs, slow, timeout }, (t) =>
              runCase(t, each, { driver, patience, probe: () => probe }, known),
            );
          }
        });
      });
    }

    describe(`${driver.name} alone`, () => {
      const t = useNamespace();
      for (const each of cases.filter((other) => !together.includes(other))) {
        const { title, needs, slow } = each;
        disruptive(title, { needs, slow, timeout: Math.max(timeout, each.timeout ?? 0) }, () =>
          runCase(t, each, { driver, patience, probe: () => t.ns.probe() }, known),
        );
      }
    });
  });
}
