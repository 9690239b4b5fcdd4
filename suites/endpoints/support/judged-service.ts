// What a Service's slices and Endpoints say, as small maps that a test can spell out in full.
import type { V1Service, V1ServiceSpec } from '@kubernetes/client-node';
import { expect } from 'chai';
import { InconclusiveError, join, overloadDuring, type Fetch, type View } from 'kubeproof';
import type { TestContext } from 'kubeproof/mocha';
import {
  assertNoFindings,
  matchKnownBugs,
  overloadThroughout,
  restricted,
  unlessOverloaded,
  WAIT_FOR_CALM,
  type Finding,
  type Race,
} from '../../support/index.js';
import { knownBugs, type ServiceFinding } from '../known-bugs.js';
import { listedInSlices, listedInSubsets, mergePorts, type Listed } from '../oracle/compare.js';
import { judgeEndpoints } from '../oracle/index.js';
import { endpointsOf, mirrorController, sliceController, slicesOf, type EndpointsState } from '../oracle/state.js';
import type { Settings } from './settings.js';

export type ServiceOptions = V1ServiceSpec & { name?: string; labels?: Record<string, string> };

const mostRounds = 5;
const A_GLANCE = 5000;

const defaultSpec = {
  selector: { app: 'web' },
  ports: [{ name: 'http', port: 80, targetPort: 8080 }],
  ipFamilyPolicy: 'PreferDualStack',
};

/** The findings of a check that overload made inconclusive, so that known bugs can still be told among them. */
function findingsIn(error: unknown, since: number): Finding[] {
  const overload = overloadDuring(since, Date.now());
  if (!(error instanceof InconclusiveError) || error.findings.length === 0 || !overload) throw error;
  const doubtful = (error.findings as Finding[]).map((finding) => ({ ...finding, overload }));
  return [...(error.confirmed as Finding[]), ...doubtful];
}

const viewOf = (fetches: Record<keyof EndpointsState, Fetch>) => join(fetches, (state) => state as EndpointsState);

/** Whether the controller heard of a slice's deletion while it still waited for the answer to a write of that slice. */
function wasOvertaken({ proxy }: Race, namespace: string): boolean {
  const slices = { resource: 'endpointslices', namespace };
  const deletions = proxy.events(slices).filter(({ type }) => type === 'DELETED');
  return proxy
    .requests({ ...slices, verb: ['create', 'update'] })
    .some(({ name, time: asked, status = 500, endedAt = Infinity }) =>
      deletions.some((event) => status < 300 && event.name === name && asked < event.time && event.time <= endedAt),
    );
}

/** A Service with the oracle watching: each check first judges everything that has happened to it so far. */
export class JudgedService {
  /** The state that the last check saw. */
  state: EndpointsState = { services: [], pods: [], nodes: [], slices: [], endpoints: [] };

  private judgedSince = Date.now();

  private constructor(
    readonly t: TestContext,
    readonly settings: Settings,
    readonly fetches: Record<keyof EndpointsState, Fetch>,
    private readonly manifest: V1Service,
    private view: View<EndpointsState>,
  ) {}

  /** By default it is `web`, selects `app=web`, sends port 80 to 8080, and has every family of the cluster. */
  static async create(t: TestContext, settings: Settings, options: ServiceOptions = {}): Promise<JudgedService> {
    const { name = 'web', labels, ...spec } = options;
    const manifest = {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, labels },
      spec: { ...defaultSpec, ...spec },
    };
    await t.ns.create(manifest);

    const fetches = {
      services: t.ns.get('Service', name),
      pods: t.ns.pods(),
      nodes: t.cluster.all('Node'),
      slices: t.ns.all('EndpointSlice', { 'kubernetes.io/service-name': name }),
      endpoints: t.ns.get('Endpoints', name),
    };
    return new JudgedService(t, settings, fetches, manifest, await viewOf(fetches));
  }

  get object(): V1Service {
    const [service] = this.state.services;
    if (!service) throw new Error(`${this.fetches.services.toString()} did not exist at the last check`);
    return service;
  }

  get families(): ('IPv4' | 'IPv6')[] {
    return this.object.spec?.ipFamilies as ('IPv4' | 'IPv6')[];
  }

  async update(spec: Partial<Record<keyof V1ServiceSpec, unknown>>): Promise<void> {
    await this.fetches.services.patch({ spec });
  }

  /** Deletes the Service, and at once makes it again. */
  async recreate(): Promise<void> {
    await this.fetches.services.delete();
    await this.t.ns.create(this.manifest);
  }

  /** Forgets the past, so that the lag of every mismatch starts now. */
  async judgeFromNow(): Promise<void> {
    await this.view.close();
    this.judgedSince = Date.now();
    this.view = await viewOf(this.fetches);
  }

  /**
   * A change of phase alone wakes neither controller, but a pod that comes and goes does. They hear of pods in order,
   * so by then they know of every earlier change to one; a write to the Service could overtake those.
   */
  async resync(): Promise<void> {
    const { spec } = (await this.fetches.services.get()) as V1Service;
    const passerBy = await this.t.ns.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { generateName: 'passer-by-', labels: spec?.selector },
      spec: restricted({
        schedulingGates: [{ name: 'kubeproof.test/never' }],
        containers: [{ name: 'main', image: 'never-run' }],
      }),
    });
    await passerBy.close();
  }

  /**
   * Waits until the controllers agree with the oracle. Resolves with the findings that known bugs explain, once they have
   * stood for `knownAfter`. Any other gets the whole lag.
   */
  async obeysTheRules(provokedBugs?: string[], knownAfter = this.settings.lag): Promise<Finding[]> {
    const { lag } = this.settings;
    const judge = (state: EndpointsState) => this.judge((this.state = state));
    const started = Date.now();
    for (let round = 1; ; round++) {
      // A known bug is not worth waiting for a calm stretch. Whatever else a glance meets, the full look meets again.
      const glance = await this.lasting(judge, knownAfter, A_GLANCE).catch(() => undefined);
      const isKnown = glance && matchKnownBugs(glance, knownBugs, this.t.cluster.version).unexplained.length === 0;
      const lasting = isKnown ? glance : await this.lasting(judge, lag, WAIT_FOR_CALM);
      // Lags count from the release of a controller that was held up.
      if (lasting.length > 0 && this.settings.race?.delays.some(({ to = Infinity }) => to > this.judgedSince)) {
        await this.judgeFromNow();
        return this.obeysTheRules(provokedBugs, knownAfter);
      }
      const decided = new Set(lasting.map(({ message }) => message));
      // Mending one mismatch may have opened another.
      const isSettled = judge(this.state).every(({ message }) => decided.has(message));
      this.report(lasting, isSettled ? provokedBugs : []);
      if (isSettled) return lasting;
      // When a slice flips between wrong states, no one finding lasts.
      if (round < mostRounds || Date.now() <= started + lag) continue;
      const overload = overloadThroughout(started, Date.now(), lag);
      this.report(judge(this.state).map((finding) => ({ ...finding, overload })));
    }
  }

  /** Waits until nothing is wrong, not even what a known bug explains. */
  async recovers(): Promise<void> {
    const isRight = (state: EndpointsState) => expect(this.judge(state)).to.deep.equal([]);
    const description = 'the oracle has no finding';
    await unlessOverloaded(() => this.view.until(isRight, { description, timeout: this.settings.lag }));
  }

  /** The slices of every family list exactly `inSlices`, and Endpoints the same unless told otherwise. */
  async lists(inSlices: Listing, options: { inEndpoints?: Listing; by?: Aspect } = {}): Promise<void> {
    const { inEndpoints = inSlices, by = 'conditions' } = options;
    await this.obeysTheRules();
    for (const family of this.families) {
      expect(this.slices(family, by), `${by} in the ${family} slices`).to.deep.equal(inSlices);
    }
    expect(this.endpoints(by), `${by} in Endpoints`).to.deep.equal(inEndpoints);
  }

  /** As `lists`, with the number of pods in each condition. */
  async counts(inSlices: Record<string, number>, inEndpoints: Record<string, number>): Promise<void> {
    await this.obeysTheRules();
    for (const family of this.families) expect(tally(this.slices(family)), `${family} slices`).to.deep.equal(inSlices);
    expect(tally(this.endpoints()), 'Endpoints').to.deep.equal(inEndpoints);
  }

  slices(family: string, by: Aspect = 'conditions'): Listing {
    return sliceListing(this.object, this.state, family, by);
  }

  endpoints(by: Aspect = 'conditions'): Listing {
    return endpointsListing(this.object, this.state, by);
  }

  report(findings: Finding[], provokedBugs?: string[]): void {
    assertNoFindings(this.t, findings, { known: knownBugs, expect: provokedBugs });
  }

  private async lasting(
    judge: (state: EndpointsState) => Finding[],
    lag: number,
    timeout: number,
  ): Promise<ServiceFinding[]> {
    const { race } = this.settings;
    const findings = await this.view
      .lasting(judge, { lag, key: ({ message }) => message, timeout })
      .catch((error: unknown) => findingsIn(error, this.judgedSince));
    const afterOvertaking = race && findings.length > 0 && wasOvertaken(race, this.t.ns.name);
    return afterOvertaking ? findings.map((finding) => ({ ...finding, afterOvertaking })) : findings;
  }

  private judge(state: EndpointsState): Finding[] {
    return judgeEndpoints(state, { maxEndpointsPerSlice: this.settings.maxEndpointsPerSlice });
  }
}

export type Aspect = 'conditions' | 'uid' | 'address' | 'ports' | 'hostname' | 'nodeName' | 'zone';

/** One aspect of each listed pod, by the pod's name. */
export type Listing = Record<string, string | undefined>;

function sliceListing(service: V1Service, state: EndpointsState, family: string, aspect: Aspect): Listing {
  const slices = [sliceController, mirrorController].flatMap((controller) => slicesOf(service, state, controller));
  return listingOf(listedInSlices(slices.filter(({ addressType }) => addressType === family)), aspect);
}

function endpointsListing(service: V1Service, state: EndpointsState, aspect: Aspect): Listing {
  return listingOf(mergePorts(listedInSubsets(endpointsOf(service, state))), aspect);
}

function listingOf(entries: Listed[], aspect: Aspect): Listing {
  return Object.fromEntries(entries.map((entry) => [entry.name, describe(entry, aspect)]));
}

function describe(entry: Listed, aspect: Aspect): string | undefined {
  if (aspect === 'ports') return entry.ports.toSorted().join(', ');
  if (aspect !== 'conditions') return entry[aspect];
  const { ready, serving = ready, terminating } = entry;
  const words = [ready ? 'ready' : 'unready'];
  if (serving !== ready) words.push(serving ? 'serving' : 'not serving');
  if (terminating) words.push('terminating');
  return words.join(', ');
}

function tally(listing: Listing): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const value of Object.values(listing).map(String)) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}
