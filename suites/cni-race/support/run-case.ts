import { WaitError } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import { assertNoFindings, matchKnownBugs } from '../../support/index.js';
import { bugsOfVersion, type RepairKnownBug } from '../known-bugs.js';
import type { RepairFinding } from '../oracle/observation.js';
import { modesOf } from './driver.js';
import { Race, type Case, type RaceOptions } from './race.js';

/** Runs a case, and ends with the oracle's verdict on it. */
export async function runCase(
  t: TestContext,
  each: Case,
  options: RaceOptions,
  table: RepairKnownBug[],
): Promise<void> {
  const lacking = each.modes?.find((mode) => !modesOf(options.driver).includes(mode));
  if (lacking) t.skip(`the system has no ${lacking} mode`);
  if (each.skip) t.skip(each.skip);

  const race = await Race.open(t, options);
  const { observer } = race;
  const known = bugsOfVersion(table, race.system.version);
  try {
    await each.run(race);
  } catch (cause) {
    // A wait that gave up is only a symptom. If the oracle can name the fault, that comes first.
    const gaveUp = cause instanceof WaitError;
    const looks = [observer.findingsSoFar(), ...(gaveUp ? [observer.agentFindings()] : [])];
    const findings: RepairFinding[] = (await Promise.all(looks.map((look) => look.catch(() => [])))).flat();
    // After any other error, a pod that is still broken may not have had its time.
    const beside = findings.filter(({ rule }) => rule !== 'dealt-with' || gaveUp);
    assertNoFindings(t, beside, { known, cause });
    if (!gaveUp) throw cause;
    const wait = { rule: 'gave-up', message: cause.message.split('\n')[0]!, test: each.title, beside };
    const { unexplained, knownBugs } = matchKnownBugs([wait], known, t.cluster.version);
    if (unexplained.length > 0) throw cause;
    return t.annotate({ knownBugs });
  }
  const expect = each.provokes?.filter((id) => known.some((bug) => bug.id === id));
  assertNoFindings(t, await observer.verdict(), { known, expect });
}
