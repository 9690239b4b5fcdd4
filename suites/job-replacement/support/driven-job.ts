import { inspect } from 'node:util';
import type { V1Job, V1JobSpec, V1JobStatus, V1Pod, V1PodStatus } from '@kubernetes/client-node';
import { expect } from 'chai';
import {
  fixtureContainer,
  isServing,
  join,
  nameOf,
  record,
  retry,
  uidOf,
  type Fetch,
  type History,
  type Namespace,
  type View,
  type WaitOptions,
} from 'kubeproof';
import type { TestContext, TestOptions } from 'kubeproof/mocha';
import { addScriptedNode, assertNoFindings, matchKnownBugs, restricted, type Race } from '../../support/index.js';
import { knownBugs, type ScenarioFinding } from '../known-bugs.js';
import { backOffAfter } from '../oracle/expected.js';
import { indexOf, isActive, isEnding, isLive, isTerminating, trueCondition } from '../oracle/facts.js';
import type { JobFinding, JobState } from '../oracle/index.js';
import { decidedFindings } from './record-jobs.js';

export type JobSpec = Omit<V1JobSpec, 'template'>;

export const policies = ['TerminatingOrFailed', 'Failed'] as const;
export const completionModes = ['NonIndexed', 'Indexed'] as const;

/** A Job whose pods run, SIGTERM or not, until they are told an exit code. */
export function jobManifest(name: string, image: string, spec: JobSpec, nodeName?: string): V1Job {
  const podSpec = restricted({
    nodeName,
    restartPolicy: 'Never',
    // Longer than any scenario holds a pod, so that the kubelet never ends one for it.
    terminationGracePeriodSeconds: 600,
    automountServiceAccountToken: false,
    containers: [fixtureContainer(image, { name: 'worker', hold: true })],
  });
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec: { ...spec, template: { spec: podSpec } } };
}

type Counters = Pick<V1JobStatus, 'active' | 'ready' | 'terminating' | 'succeeded' | 'failed'>;
type Status = Counters & Pick<V1JobStatus, 'completedIndexes' | 'failedIndexes'>;

interface Surroundings {
  lag: number;
  /** A scripted node. */
  node?: string;
  race?: Race;
  prefix?: string;
}

let jobsMade = 0;

/** A recorded Job of fixture pods or scripted ones, with the verbs that scenarios are written in. */
export class DrivenJob {
  private readonly wrongOutcomes: ScenarioFinding[] = [];

  private constructor(
    private readonly ns: Namespace,
    readonly lag: number,
    private readonly manifest: V1Job,
    private readonly view: View<JobState['value']>,
    private readonly history: History<V1Job>,
    private readonly podHistory: History<V1Pod>,
    private readonly job: Fetch<V1Job>,
    private readonly pods: Fetch<V1Pod>,
    private readonly race?: Race,
  ) {}

  /** With a `node`, no kubelet runs the pods, and the verbs play its part. */
  static async start(
    ns: Namespace,
    spec: JobSpec,
    { lag, node, race, prefix = 'job' }: Surroundings,
  ): Promise<DrivenJob> {
    // Before 1.34, a Job can inherit the back-off of an earlier one with its name. A race has a new namespace, and
    // the name is in its trials' ids.
    const name = `${prefix}-${race ? 1 : ++jobsMade}`;
    const manifest = jobManifest(name, node ? 'never-run' : await ns.cluster.fixtureImage(), spec, node);
    const job = ns.get('Job', name);
    const pods = ns.pods({ 'batch.kubernetes.io/job-name': name });
    // A cluster without the feature drops the policy. The Job is still judged by the one that was asked for.
    const asAsked = memoize((stored: V1Job): V1Job => {
      return { ...stored, spec: { podReplacementPolicy: spec.podReplacementPolicy, ...stored.spec! } };
    });
    const [view, history, podHistory] = await Promise.all([
      join({ jobs: job, pods }, (sets) => ({ jobs: sets.jobs.map(asAsked), pods: sets.pods })),
      record(job),
      record(pods),
    ]);
    await ns.create(manifest);
    return new DrivenJob(ns, lag, manifest, view, history, podHistory, job, pods, race);
  }

  private get isScripted(): boolean {
    return !!this.manifest.spec?.template.spec?.nodeName;
  }

  /** Waits until exactly `count` pods are active, all Ready. Resolves with them by index, or else by age. */
  async running(count: 1): Promise<[V1Pod]>;
  async running(count: 2): Promise<[V1Pod, V1Pod]>;
  async running(count: 3): Promise<[V1Pod, V1Pod, V1Pod]>;
  async running(count: number): Promise<V1Pod[]>;
  async running(count: number): Promise<V1Pod[]> {
    if (this.isScripted) {
      await this.podsOnce(`the Job has ${count} active pods`, (pods) =>
        expect(pods.filter(isActive).map(nameOf)).to.have.length(count),
      );
      await this.allReady();
    }
    const { pods } = await this.view.until(
      ({ pods }) => {
        const active = pods.filter(isActive);
        return expect({ active: active.length, ready: active.filter(isServing).length }).to.eql({
          active: count,
          ready: count,
        });
      },
      { description: `the Job has ${count} active pods, all Ready` },
    );
    return pods.filter(isActive).sort((a, b) => (indexOf(a) ?? 0) - (indexOf(b) ?? 0));
  }

  /** Resolves with all the Job's pods once every active one is Ready. */
  async allReady(): Promise<V1Pod[]> {
    const isStarting = (pod: V1Pod) => isActive(pod) && !isServing(pod);
    if (!this.isScripted) return this.podsOnce('every active pod is Ready', (pods) => !pods.some(isStarting));
    for (;;) {
      const { pods } = await this.view.current();
      if (!pods.some(isStarting)) return pods;
      await Promise.all(pods.filter(isStarting).map((pod) => this.report(pod, statusOfPod())));
    }
  }

  async delete(pod: V1Pod): Promise<void> {
    await this.ns.ref(pod).delete();
  }

  async evict(pod: V1Pod): Promise<void> {
    await this.ns.ref(pod).evict();
  }

  /** Makes the pod's process exit, and waits until the kubelet has said so. */
  async exit(pod: V1Pod, code: number): Promise<void> {
    if (this.isScripted) {
      const ended = await this.report(pod, statusOfPod(code));
      if (ended.metadata?.deletionTimestamp) await this.ns.ref(pod).delete({ gracePeriodSeconds: 0 });
    } else await this.ns.fixture(pod).exit(code);
    await this.view.until(({ pods }) => !pods.some((other) => uidOf(other) === uidOf(pod) && isLive(other)), {
      description: `${nameOf(pod)} has ended`,
    });
  }

  /** Plays the kubelet's part for a pod on a scripted node. */
  async report(pod: V1Pod, status: V1PodStatus): Promise<V1Pod> {
    const [stored] = await this.ns.ref(pod).patch({ status }, { subresource: 'status' });
    return stored!;
  }

  async change(spec: JobSpec): Promise<void> {
    await this.job.patch({ spec });
  }

  /** Waits until the status has these values, with no pod halfway to being counted. */
  async reports(expected: Status): Promise<void> {
    await this.view.until(({ jobs: [job] }) => expect(statusOf(job)).to.include({ ...expected, uncounted: 0 }), {
      description: `the Job's status has ${inspect(expected)}`,
    });
  }

  /** Like `reports`, for a status that passes by itself: an earlier one counts too. */
  async hasReported(expected: Status): Promise<void> {
    await this.history.eventually(([job]) => expect(statusOf(job)).to.include({ ...expected, uncounted: 0 }), {
      description: `the Job's status has had ${inspect(expected)}`,
    });
  }

  /** Waits until the condition is True. */
  async reaches(type: string, reason?: string): Promise<void> {
    const [job] = await this.history.eventually(
      ([job]) => expect(trueConditionsOf(job), 'true conditions').to.include(type),
      { description: `the Job has the condition ${type}` },
    );
    if (reason) expect(trueCondition(job!, type)?.reason, `the reason for ${type}`).to.equal(reason);
  }

  /** Waits for the Job's outcome, for which the scenario has given it only this reason. Its last pods are then killed. */
  async ends(earned: string): Promise<void> {
    const [job] = await this.history.eventually((jobs) => jobs.some(isEnding), {
      description: 'the Job has an outcome',
    });
    const given = trueCondition(job!, 'FailureTarget', 'SuccessCriteriaMet')?.reason;
    if (given !== earned) {
      const message = `Job ${nameOf(job!)}: it ends for ${given}, but all that it had earned was ${earned}`;
      this.wrongOutcomes.push({
        rule: 'unfounded-outcome',
        message,
        job: nameOf(job!),
        time: Date.now(),
        outcome: { earned, given },
      });
    }
    for (;;) {
      const { pods } = await this.view.until(
        ({ jobs, pods }) => pods.some(isTerminating) || jobs.some((job) => trueCondition(job, 'Complete', 'Failed')),
        { description: 'the Job is Complete or Failed, or waits for a terminating pod' },
      );
      if (!pods.some(isTerminating)) return;
      for (const pod of pods.filter(isTerminating)) await this.exit(pod, 137);
    }
  }

  /** These stay the only live pods until a replacement, had one been due, would have come. */
  async keepsOnly(kept: V1Pod[], { backOff = backOffAfter(1) } = {}): Promise<void> {
    await this.podHistory.holdsFor(
      backOff + this.lag,
      (pods) => expect(pods.filter(isLive).map(nameOf), 'live pods').to.have.members(kept.map(nameOf)),
      { description: 'no other pod is made, and these go on' },
    );
  }

  /** The Job stays without a terminal condition for longer than the controller may take to set one. */
  async staysUnfinished(): Promise<void> {
    await this.history.holdsFor(
      this.lag,
      ([job]) =>
        expect(trueConditionsOf(job), 'true conditions').not.to.include('Complete').and.not.include('Failed') && !!job,
      { description: 'the Job is neither Complete nor Failed' },
    );
  }

  async states(): Promise<JobState[]> {
    return [...(await this.view.states())];
  }

  /** Resolves with the Job's pods once they pass `check`. */
  async podsOnce(description: string, check: (pods: V1Pod[]) => unknown, options?: WaitOptions): Promise<V1Pod[]> {
    return (await this.view.until(({ pods }) => check(pods), { description, ...options })).pods;
  }

  async deleteJob(propagationPolicy: 'Background' | 'Foreground' | 'Orphan'): Promise<void> {
    await this.job.delete({ propagationPolicy });
    await this.view.until(({ jobs }) => jobs.every(({ metadata }) => metadata?.deletionTimestamp), {
      description: 'the Job is deleted',
    });
  }

  /** Deletes the Job, and at once makes one of the same name. */
  async recreate(spec: JobSpec): Promise<void> {
    await this.job.delete();
    await this.ns.create({ ...this.manifest, spec: { ...this.manifest.spec, ...spec } });
  }

  async findings(matters: (finding: JobFinding) => boolean = () => false): Promise<JobFinding[]> {
    const timing = { lag: this.lag, delays: () => this.race?.delays };
    const findings = await decidedFindings(this.view, timing, (finding) => matters(this.withTraffic(finding)));
    return [...this.wrongOutcomes, ...findings.map((finding) => this.withTraffic(finding))];
  }

  private withTraffic(finding: JobFinding): ScenarioFinding {
    if (!this.race) return finding;
    const requests = this.race.proxy.requests({ resource: 'pods', namespace: this.ns.name });
    const done = requests.filter(({ status = 500 }) => status < 300).map(({ verb }): string => verb);
    return { ...finding, neverDone: ['patch', 'delete'].filter((verb) => !done.includes(verb)) };
  }

  /** The same, but it takes the time to tell overload from a fault where no known bug explains a finding. */
  finalFindings(): Promise<JobFinding[]> {
    const isRed = (finding: JobFinding) =>
      matchKnownBugs([finding], knownBugs, this.ns.cluster.version).unexplained.length > 0;
    return this.findings(isRed);
  }

  /** Deletes the Job and its pods, and waits until they are gone. */
  async remove(): Promise<void> {
    await this.job.delete();
    if (!this.isScripted) await this.pods.delete();
    await dismissPods(this.ns, this.view, this.isScripted);
  }
}

/** What a kubelet would report of a pod that is Ready, or that has exited. */
function statusOfPod(exitCode?: number): V1PodStatus {
  const ready = exitCode === undefined;
  const state = ready ? { running: {} } : { terminated: { exitCode, finishedAt: new Date() } };
  return {
    phase: ready ? 'Running' : exitCode === 0 ? 'Succeeded' : 'Failed',
    conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
    containerStatuses: [{ name: 'worker', image: 'never-run', imageID: '', restartCount: 0, ready, state }],
  };
}

const trueConditionsOf = (job?: V1Job): string[] =>
  (job?.status?.conditions ?? []).filter(({ status }) => status === 'True').map(({ type }) => type);

// The API leaves these three out when they are zero. An absent `terminating` means that the feature is off.
function statusOf(job: V1Job | undefined): Status & { uncounted: number } {
  const {
    active = 0,
    succeeded = 0,
    failed = 0,
    ready,
    terminating,
    completedIndexes,
    failedIndexes,
  } = job?.status ?? {};
  const uncounted = Object.values(job?.status?.uncountedTerminatedPods ?? {}).flat().length;
  return { active, ready, terminating, succeeded, failed, completedIndexes, failedIndexes, uncounted };
}

function memoize<T extends object>(derive: (value: T) => T): (value: T) => T {
  const known = new WeakMap<T, T>();
  return (value) => known.get(value) ?? known.set(value, derive(value)).get(value)!;
}

const isRunning = (pod: V1Pod) => !!pod.status?.containerStatuses?.[0]?.state?.running;

/** Tells each deleted fixture pod to exit once it runs, rather than sit out its grace period, until none is left. */
async function dismissPods(ns: Namespace, view: View<{ pods: V1Pod[] }>, scripted: boolean): Promise<void> {
  const told = new Set<string>();
  const isUntold = (pod: V1Pod) => (scripted || isRunning(pod)) && !told.has(uidOf(pod));
  for (;;) {
    const { pods } = await view.until(
      ({ pods }) => pods.some(isUntold) || expect(pods.map(nameOf), 'left').to.eql([]),
      { description: 'a deleted pod runs, or none is left' },
    );
    if (pods.length === 0) return;
    const untold = pods.filter(isUntold);
    for (const pod of untold) told.add(uidOf(pod));
    await Promise.all(
      untold.map((pod) => (scripted ? ns.ref(pod).delete({ gracePeriodSeconds: 0 }) : dismiss(ns, pod))),
    );
  }
}

// The pod may not listen yet, or may have exited before the kubelet says so.
async function dismiss(ns: Namespace, pod: V1Pod): Promise<void> {
  await retry.untilSuccess(
    async ({ attempt }) => {
      if (attempt === 1 || (await ns.ref(pod).list()).some(isRunning)) await ns.fixture(pod).exit(0);
    },
    { title: `telling ${nameOf(pod)} to exit`, delay: 1000, timeout: 60_000 },
  );
}

export type JobScript = (job: DrivenJob, t: TestContext) => Promise<void>;

export interface JobSetting extends JobSpec {
  /** The known bug that the script sets out to provoke. */
  provokes?: string;
  /** Whether the pods go to a node with no kubelet. */
  scripted?: boolean;
  /** How the Job's name starts, for a known bug that only this case may meet. */
  prefix?: string;
  /** Runs before the Job is made. */
  before?: (t: TestContext) => Promise<void>;
}

export type JobScenario = (
  title: string,
  setting: JobSetting & Pick<TestOptions, 'needs' | 'slow'>,
  script: JobScript,
) => void;

/**
 * Makes a Job, runs `script` on it, deletes it, and has the oracle judge all of that. In a race, the judging ends
 * before the deletion, whose writes would otherwise be searched again for every scenario.
 */
export async function runJudged(
  t: TestContext,
  setting: JobSetting,
  lag: number,
  script: JobScript,
  race?: Race,
): Promise<void> {
  const { provokes, scripted, prefix, before, ...spec } = setting;
  await before?.(t);
  const node = race?.node ?? (scripted ? await addScriptedNode(t) : undefined);
  const job = await DrivenJob.start(t.ns, spec, { lag, node, race, prefix });
  const removal = t.defer(() => job.remove());
  try {
    await script(job, t);
    await race?.settle();
    // Deleting the Job would end the violations that are still within the lag.
    await job.finalFindings();
    if (!race) await removal.close();
  } catch (error) {
    // A broken rule says more than the wait that it upset.
    const findings = await job.finalFindings().catch(() => []);
    assertNoFindings(t, findings, { known: knownBugs, cause: error });
    throw error;
  }
  assertNoFindings(t, await job.findings(), { known: knownBugs, expect: provokes ? [provokes] : [] });
}

/** From one pod's exit to another's creation, by the timestamps that the controller's back-off goes by. */
export function secondsBetween(ended: V1Pod, created: V1Pod): number {
  const finishedAt = ended.status?.containerStatuses?.[0]?.state?.terminated?.finishedAt;
  return (Number(created.metadata?.creationTimestamp) - Number(finishedAt)) / 1000;
}
