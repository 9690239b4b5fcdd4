import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { record, retry, SetupError, waitUntil, withTest } from 'kubeproof';
import { exploreRaces, intercept, RaceError } from 'kubeproof/races';
import { TestRun } from '#framework/harness/index';
import { limits as trafficLimits } from '#framework/races/traffic';
import { waveLimits } from '#framework/races/wave';
import { currentScope } from '#framework/scope/index';
import { assertNoFindings } from '#suites/support/findings';
import { namingKnownBugs } from '#suites/support/races';
import { FakeCluster } from '../../support/fake-cluster.js';
import { rejectionOf } from '../../support/rejection.js';

const shop = {
  command: [process.execPath, join(import.meta.dirname, '../../support/shop-controller.js')],
  ready: 'watching',
};
const QUIET = { quietFor: 200 };

const place = (t, bug) => t.ns.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'o' }, data: { bug } });
const isDone = (t, options) => waitUntil(t.ns.get('ConfigMap', 'o'), ([order]) => order.data.done === 'yes', options);
const oneInvoice = (invoices) => expect(invoices.length, 'invoices').to.equal(1);

const ordering = (bug, options) => async (t) => {
  await place(t, bug);
  await isDone(t, options);
  await retry.untilSuccess(async () => oneInvoice(await t.ns.all('Secret').list()), { maxAttempts: 1 });
};

const idsOf = (list) => list.map((one) => (one.trial ?? one).id).sort();

describe('exploreRaces', function () {
  this.timeout(30_000);
  let fake, usual, said, artifacts;
  const { write } = process.stderr;
  const limits = { ...waveLimits };

  before(async () => {
    fake = await FakeCluster.start();
    usual = { ...process.env };
  });
  beforeEach(function () {
    artifacts = join(fake.folder, this.currentTest.id);
    Object.assign(process.env, fake.env, { KUBEPROOF_ARTIFACTS: artifacts });
    said = '';
    process.stderr.write = (text) => Boolean((said += text));
  });
  afterEach(() => {
    process.stderr.write = write;
    Object.assign(waveLimits, limits);
    for (const name of Object.keys(process.env).filter((one) => one.startsWith('KUBEPROOF_'))) {
      if (name in usual) process.env[name] = usual[name];
      else delete process.env[name];
    }
    expect(fake.list('Namespace').map(({ metadata }) => metadata.name)).to.eql(['default', 'kube-system']);
  });
  after(() =>
    TestRun.current()
      .close()
      .finally(() => fake.close()),
  );

  async function inTest(fn, options) {
    let value;
    const cluster = { kubeconfig: fake.kubeconfig, context: fake.context };
    await withTest({ title: ['shop', 'bills once'], cluster, ...options }, async (t) => (value = await fn(t)));
    return value;
  }
  const search = (scenario, options, target = shop) =>
    inTest((t) => exploreRaces(t, target, scenario, { ...QUIET, ...options }));
  const just = (id) => ({ only: (trial) => trial.id === id });

  it('covers every disturbance of every write of a correct controller, and shares its crashes', async () => {
    const seen = [];
    const { result, starts } = await inTest(async (t) => {
      const proxy = await intercept(t.cluster, shop);
      const scenario = async (t, trial) => {
        await ordering('none')(t);
        expect((await rejectionOf(trial.settle({ timout: 1 }))).message).to.include('did you mean');
        await trial.settle();
        seen.push({ namespace: t.ns.name, ...trial.disturbance, delays: trial.delays });
      };
      const result = await exploreRaces(t, proxy, scenario, QUIET);
      return { result, starts: proxy.requests({ verb: 'watch', resource: 'secrets' }).length };
    });
    const writes = ['create:secrets:1:o-invoice', 'update:configmaps:1:o'];
    const kinds =
      'crashAfter loseAnswer holdAnswer refuse=409 refuse=429 refuse=500 holdWatch=configmaps holdWatch=secrets';
    expect(idsOf(result.passed)).to.eql(
      kinds
        .split(' ')
        .flatMap((kind) => writes.map((one) => `${kind}:${one}`))
        .sort(),
    );
    expect(result.summary).to.match(
      /^covered 16 of 16 trials on 2 writes and the watches of configmaps, secrets, with seed \d+: 16 passed$/,
    );
    expect(said)
      .to.match(/2 of 16 trials in/)
      .and.include(result.summary);
    expect(said).to.not.include('Warning');
    expect(starts).to.equal(2);
    expect(new Set(seen.map(({ namespace }) => namespace)).size).to.equal(17);
    expect(seen[0]).to.have.keys('namespace', 'delays');
    for (const { kind, reachedAt, releasedAt, delays } of seen.slice(1)) {
      expect(releasedAt - reachedAt, kind).to.be.at.least(kind.startsWith('hold') ? QUIET.quietFor : 0);
      if (kind.startsWith('hold'))
        expect(delays.some(({ from, to }) => from <= reachedAt && to >= reachedAt + 200)).to.equal(true);
    }
    expect(existsSync(artifacts)).to.equal(false);
  });

  it('finds a duplicate after a crash, leaves that trial’s evidence, and replays it', async () => {
    const scenario = ordering('names each anew');
    const error = await rejectionOf(search(scenario, { kinds: ['crashAfter'] }));
    expect(error).to.be.instanceOf(RaceError);
    expect(error.message).to.match(
      /^with the controller killed after its POST of secrets\/o-x\w+ and before its PUT of configmaps\/o: [^]*expected 2 to equal 1/,
    );
    const [finding] = error.findings;
    expect(error.findings).to.have.length(1);
    expect(error.cause).to.equal(finding.cause).and.have.property('name', 'RetryError');
    expect(error.result.passed).to.have.length(1);
    expect(error.message).to.include(`replay: ${finding.replay}`).and.include(`${finding.evidence}/trace.html`);
    expect(readdirSync(dirname(finding.evidence))).to.eql(['bills-once']);
    expect(readdirSync(join(finding.evidence, 'namespaces'))).to.have.length(2);
    expect(readFileSync(join(finding.evidence, 'error.txt'), 'utf8')).to.include('killed after its POST');

    process.env.KUBEPROOF_RACE = /^KUBEPROOF_RACE=(\S+)$/.exec(finding.replay)[1];
    const again = await rejectionOf(search(scenario));
    expect(again.result.trials.map(({ kind, write }) => `${kind} ${write.resource}`)).to.eql(['crashAfter secrets']);
    let reason;
    await inTest((t) => exploreRaces(t, shop, scenario), { title: 'another', onSkip: (why) => (reason = why) });
    expect(reason).to.include('another test');
  });

  it('finds an act on a stale cache', async () => {
    const error = await rejectionOf(
      search(ordering('trusts its cache'), just('holdWatch=secrets:create:secrets:1:o-invoice')),
    );
    expect(error.message).to.match(/^with its watch of secrets held across its POST of secrets\/o-invoice: /);
  });

  it('finds a duplicate that arrives after the last wait', async () => {
    const scenario = async (t) => {
      await place(t, 'bills late');
      await waitUntil(t.ns.all('Secret'), oneInvoice);
    };
    const error = await rejectionOf(search(scenario, just('loseAnswer:create:secrets:1:o-invoice')));
    expect(error.message).to.match(
      /^with the answer to its POST of secrets\/o-invoice lost: .*did not last[^]*expected 2/,
    );
  });

  it('finds a controller that never goes quiet', async () => {
    waveLimits.noise = 100;
    const scenario = (t) => place(t, 'spins').then(() => isDone(t));
    const error = await rejectionOf(search(scenario, just('refuse=500:create:secrets:1:o-invoice')));
    expect(error.message).to.match(
      /refused with 500: the controller did not go quiet in 100 ms: its latest write was the POST/,
    );
  });

  it('blames the one trial at which the controller exits, and starts it again for the others', async () => {
    const error = await rejectionOf(search(ordering('exits'), { kinds: ['refuse'], resources: ['secrets'] }));
    expect(error.message).to.match(/^with its POST of secrets\/o-invoice refused with 500: .* exited 7/);
    expect(error.findings).to.have.length(1);
    expect(error.result.untried).to.eql([]);
  });

  it('goes on after a known bug, and stops at maxFindings', async () => {
    const scenario = (t, { disturbance }) =>
      ordering('none')(t).then(() => expect(disturbance?.status).to.equal(undefined));
    const knownBug = ({ trial, cause }) => (trial.status === 409 && cause.actual === 409 ? 'shop#1' : undefined);
    const error = await rejectionOf(search(scenario, { kinds: ['refuse'], knownBug, maxFindings: 1 }));
    const { known, findings, unconfirmed } = error.result;
    expect(known.map(({ bug }) => bug)).to.eql(['shop#1', 'shop#1']);
    expect([findings.length, unconfirmed.length, error.findings.length]).to.eql([1, 3, 4]);
    expect(error.message).to.include('it failed once, and the search ended');
  });

  it('names the trials in which a suite’s scenario met a known bug that it does not meet undisturbed', async () => {
    const known = ['usual', 'rare'].map((rule) => ({ id: `k#${rule}`, versions: '*', rule }));
    const { scenario, knownBug } = namingKnownBugs(async (t, { disturbance }) => {
      await ordering('none')(t);
      const rules = disturbance?.status === 500 ? ['usual', 'rare'] : ['usual'];
      const findings = rules.map((rule) => ({ rule, message: 'wrong' }));
      assertNoFindings(t, findings, { known });
    });
    const result = await search(scenario, { kinds: ['refuse'], resources: ['secrets'], knownBug });
    expect(result.known.map(({ bug, message }) => [bug, message])).to.eql([
      ['k#rare', 'with its POST of secrets/o-invoice refused with 500: rare: wrong'],
    ]);
    expect(result.passed).to.have.length(2);
  });

  it('says what failed only once, and what was never reached', async () => {
    let hasFailed = false;
    const scenario = async (t, { disturbance }) => {
      if (disturbance?.status === 409) return;
      await ordering('none')(t);
      if (disturbance?.status === 429 && !hasFailed) throw ((hasFailed = true), new Error('by chance'));
    };
    const result = await search(scenario, { kinds: ['refuse'], resources: ['secrets'] });
    expect([result.unreached, result.unrepeated, result.passed].map((list) => idsOf(list)[0].split(':')[0])).to.eql([
      'refuse=409',
      'refuse=429',
      'refuse=500',
    ]);
    expect(result.summary).to.include('covered 2 of 3 trials');
    expect(said).to.match(/failed once, and not when it was repeated: .* refused with 429: by chance\n {2}replay: /);
    expect(said).to.include('not reached: its POST of secrets/o-invoice refused with 409');
    expect(existsSync(join(result.unrepeated[0].evidence, 'trace.html'))).to.equal(true);
  });

  it('does not clear a failure by repeats that miss its write', async () => {
    let hasFailed = false;
    const scenario = async (t, { disturbance }) => {
      if (disturbance?.status === 429 && hasFailed) return;
      await ordering('none')(t);
      if (disturbance?.status === 429) throw ((hasFailed = true), new Error('a rare bug'));
    };
    const error = await rejectionOf(search(scenario, { kinds: ['refuse'], resources: ['secrets'] }));
    expect(idsOf(error.result.unconfirmed)).to.eql(['refuse=429:create:secrets:1:o-invoice']);
    expect(error.message).to.include('a rare bug').and.include('missed its write in the repeats');
  });

  it('does not pass if it missed more trials than it passed', async () => {
    const scenario = (t, { disturbance }) => (disturbance?.status < 500 ? undefined : ordering('none')(t));
    const error = await rejectionOf(search(scenario, { kinds: ['refuse'], resources: ['secrets'] }));
    expect(error.message).to.include('missed more trials than it passed: it covered 1 of 3');
  });

  it('gives each trial only its own crash when the controller has one worker', async () => {
    waveLimits.patience = 0;
    const crashes = [];
    const scenario = async (t, trial) => {
      await ordering('none')(t);
      await trial.settle();
      crashes.push(trial.delays.length);
    };
    const result = await search(scenario, { kinds: ['crashAfter'] }, { ...shop, env: { SERIAL: '1' } });
    expect(result.passed).to.have.length(2);
    expect(crashes).to.eql([0, 1, 1]);
  });

  it('does not break up a wave for one run that reaches its write too soon', async () => {
    waveLimits.patience = 200;
    const scenario = async (t, { disturbance }) => {
      if (disturbance?.write.resource !== 'secrets') await sleep(1000);
      await ordering('none')(t);
    };
    await inTest(async (t) => {
      const proxy = await intercept(t.cluster, shop);
      const { passed } = await exploreRaces(t, proxy, scenario, { ...QUIET, kinds: ['crashAfter'] });
      expect(passed).to.have.length(2);
      expect(proxy.requests({ verb: 'watch', resource: 'secrets' }), 'starts').to.have.length(2);
    });
  });

  it('runs one trial at a time if the controller writes to cluster-scoped objects', async () => {
    let [running, most] = [0, 0];
    const scenario = async (t) => {
      most = Math.max(most, ++running);
      t.defer(() => (running--, fake.remove('ClusterRole', 'o')));
      await ordering('writes to the cluster')(t);
    };
    const result = await search(scenario, { kinds: ['loseAnswer'], only: ({ write }) => write.verb === 'create' });
    expect(result.passed.map(({ write }) => write.resource)).to.have.members(['clusterroles', 'secrets']);
    expect(most).to.equal(1);
  });

  it('spends no more trials than its budget, chosen by the run’s seed', async () => {
    const options = { kinds: ['refuse', 'loseAnswer'], budget: { trials: 2 } };
    const first = await search(ordering('none'), { ...options, seed: 5 });
    process.env.KUBEPROOF_SEED = '5';
    expect(idsOf((await search(ordering('none'), options)).passed)).to.eql(idsOf(first.passed));
    expect(first.summary).to.match(/covered 2 of 8 .* seed 5: 2 passed, 6 were left out by the budget$/);
  });

  it('ends before the test’s timeout, and does not take a stuck controller for a lack of time', async () => {
    const options = { ...QUIET, ...just('refuse=500:create:secrets:1:o-invoice') };
    const error = await rejectionOf(
      inTest(async (t) => {
        const proxy = await intercept(t.cluster, shop);
        currentScope().deadline = Date.now() + 8_000;
        await exploreRaces(t, proxy, ordering('gives up'), options);
      }),
    );
    expect(error.message).to.match(
      /refused with 500: the scenario had not ended .* when the test's timeout ran out[^]*wait for /,
    );
  });

  it('lets the runs that are overdue at the budget reach their own verdicts', async () => {
    const scenario = async (t, { disturbance }) => {
      await ordering(disturbance?.status === 500 ? 'gives up' : 'none', { timeout: 7000 })(t);
      if (disturbance) await sleep(7000);
    };
    const options = { kinds: ['refuse'], resources: ['secrets'], only: ({ status }) => status !== 429 };
    const knownBug = ({ cause }) => (cause.name === 'WaitError' ? 'shop#1' : undefined);
    const { passed, known } = await search(scenario, { ...options, knownBug, budget: { time: 7000 } });
    expect(idsOf(passed)).to.eql(['refuse=409:create:secrets:1:o-invoice']);
    expect(idsOf(known)).to.eql(['refuse=500:create:secrets:1:o-invoice']);
  });

  it('blames, when time is up, only the run that was never quiet', async () => {
    waveLimits.noise = 5000;
    const scenario = async (t, { disturbance }) => {
      await ordering('none')(t);
      if (!disturbance) return;
      const start = Date.now();
      const touch = () => t.ns.get('ConfigMap', 'o').patch({ metadata: { labels: { at: `${Date.now()}` } } });
      const pauses = () => disturbance.status === 500 && Date.now() - start > 300 && Date.now() - start < 1000;
      const timer = setInterval(() => pauses() || touch().catch(() => {}), 40);
      t.defer(() => clearInterval(timer));
    };
    const options = { kinds: ['refuse'], resources: ['secrets'], only: ({ status }) => status !== 429 };
    const { result } = await rejectionOf(search(scenario, { ...options, budget: { time: 5000 } }));
    expect(idsOf(result.unconfirmed)).to.eql(['refuse=409:create:secrets:1:o-invoice']);
  });

  it('does not pass with nothing tried', async () => {
    const messageOf = async (...args) => {
      const error = await rejectionOf(search(...args));
      expect(error).to.be.instanceOf(SetupError);
      return error.message;
    };
    expect(await messageOf(() => {})).to.include('caused no write');
    expect(await messageOf(ordering('none'), { resources: ['pods'] })).to.match(/leave no trial[^]*POST of secrets/);
    expect(await messageOf(ordering('none'), { budget: { time: 0 } })).to.include(
      'passed no trial: it covered 0 of 16',
    );
  });

  it('does not take a proxy that has passed its bounds for a quiet controller', async () => {
    const { requests } = trafficLimits;
    trafficLimits.requests = 5;
    const error = await rejectionOf(search(ordering('none'))).finally(() => (trafficLimits.requests = requests));
    expect(error.name).to.equal('InterceptionLimitError');
    expect(said).to.equal('');
  });

  it('fails with the scenario’s own error if that fails undisturbed', async () => {
    const scenario = async (t) => {
      const orders = await record(t.ns.all('ConfigMap'));
      await place(t, 'none');
      await orders.eventually(([order]) => !order.data.done);
    };
    const error = await rejectionOf(search(scenario));
    expect(error.name).to.equal('HistoryError');
    expect(error.message).to.match(/^with no disturbance: .* did not last[^]*trace: /);
  });
});
