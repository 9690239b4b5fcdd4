import { WaitError } from 'kubeproof';
import { concurrently, disruptive, useCluster, useNamespace, type TestContext } from 'kubeproof/mocha';
import { checkArguments, optionsOf, satisfying } from '#arguments';
import { assertNoFindings, schemas, type KnownBug } from '../support/index.js';
import { leftAloneCases } from './cases/left-alone.js';
import { modeCases } from './cases/modes.js';
import { crowdCase, troubleCases } from './cases/trouble.js';
import { knownBugs } from './known-bugs.js';
import { driverSchema, type CniRaceDriver } from './support/driver.js';
import { Race, type Case, type RaceOptions } from './support/race.js';
import { referenceDriver } from './support/reference-driver.js';

export type { CniRaceDriver, RepairSystem } from './support/driver.js';
export { istioDriver, type IstioDriverOptions } from './support/istio-driver.js';
export { referenceDriver, type ReferenceDriverOptions } from './support/reference-driver.js';
export { judgeCniRepair } from './oracle/index.js';
export type {
  RepairContract,
  RepairCount,
  RepairMode,
  RepairObservation,
  RepairSettings,
} from './oracle/observation.js';

/** The options of `cniRaceSuite`. */
export interface CniRaceOptions {
  /** The repair system to test. The default is `referenceDriver()`. */
  driver?: CniRaceDriver;
  /** How long a pod may take to break, or to be dealt with. The default of 120 s outlasts three restart back-offs. */
  patience?: number;
  /** Findings to report as known instead of as failures. A test whose wait gives up fails all the same. */
  known?: KnownBug[];
}

async function runCase(t: TestContext, { run }: Case, options: RaceOptions, known: KnownBug[]): Promise<void> {
  const race = await Race.open(t, options);
  try {
    await run(race);
  } catch (cause) {
    // A wait that gave up is only a symptom. If the oracle can name the fault, that comes first.
    const findings = await race.observer.findingsSoFar().catch(() => []);
    // After any other error, a pod that is still broken may not have had its time.
    const proven = findings.filter(({ rule }) => rule !== 'dealt-with' || cause instanceof WaitError);
    assertNoFindings(t, proven, { known, cause });
    throw cause;
  }
  assertNoFindings(t, await race.observer.verdict(), { known });
}

/** Registers the mocha tests of the CNI race and its repair. */
export function cniRaceSuite(options: CniRaceOptions = {}): void {
  checkArguments('cniRaceSuite', arguments, {
    options: optionsOf({
      driver: driverSchema,
      patience: satisfying((value) => Number.isFinite(value) && Number(value) > 0, 'a positive number of milliseconds'),
      known: schemas.knownBugs,
    }),
  });
  const { driver = referenceDriver(), patience = 120_000, known = knownBugs } = options;
  const timeout = 3 * patience + 60_000;
  // The long cases go first. The crowd goes last, since every pod that waits behind it restarts for nothing.
  const cases = [...troubleCases(driver), ...leftAloneCases(driver), ...modeCases(driver), crowdCase];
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
        disruptive(title, { needs, slow, timeout }, () =>
          runCase(t, each, { driver, patience, probe: () => t.ns.probe() }, known),
        );
      }
    });
  });
}
