import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mock } from 'node:test';
import { inspect } from 'node:util';
import { expect } from 'chai';
import * as kubeproof from 'kubeproof';
import { intercept } from 'kubeproof/races';
import { probeOf } from '#framework/cluster/fixture/probe';
import { dependsOn } from '#framework/harness/run';
import { Helm } from '#framework/manifests/index';
import { parseMetrics } from '#framework/pods/index';
import { runScope } from '#framework/scope/index';
import { ArgumentError } from '#framework/text/index';
import { FakeCluster } from '../support/fake-cluster.js';
import { CALLBACKS, Data, publicCalls } from '../support/public-calls.js';

const reports = join(import.meta.dirname, '../../docs/api');

const NOT_WALKED = [
  // They take nothing that could be misunderstood.
  /\.(close|toString|signIn|findings)$/,
  // It answers about any value.
  /^isApiError$/,
  // The user writes these, and kubeproof calls them.
  /^(CniRaceDriver|RepairSystem|KnownBug|ImageHook|JobOracleOptions)\./,
  // A backend's own parts. They are not exported, and the methods of Cluster that lead to them are walked.
  /^(NodeProvider|NodeShell|ImageLoader|ContainerHost)\./,
  // A part of a test's `t`, and what only a running search has. test/unit/races/explore.test.js tries the latter.
  /^(SearchContext|TrialContext)\./,
  // chai calls the plugin, whose assertions have such a test of their own.
  /^(kubeproofChai|FetchAssertion\.|HistoryAssertion\.)/,
];

/** Such as `record` and `Fetch.patch`. */
function reportedCalls() {
  const names = new Set();
  for (const file of readdirSync(reports).filter((name) => !name.includes('reporter'))) {
    let owner;
    for (const line of readFileSync(join(reports, file), 'utf8').split('\n')) {
      if (/^\w/.test(line)) owner = /^(?:export )?(?:abstract )?(?:class|interface) (\w+)/.exec(line)?.[1];
      const [, declared, constant] = /^(?:export )?(?:function (\w+)|const (\w+): [(<])/.exec(line) ?? [];
      const method = /^ {4}(?!constructor)(\w+)[(<]/.exec(line)?.[1];
      if (declared ?? constant) names.add(declared ?? constant);
      if (owner && method) names.add(`${owner}.${method}`);
    }
  }
  return [...names].filter((name) => !NOT_WALKED.some((pattern) => pattern.test(name)));
}

const WRONG = Symbol('wrong');
const isPlain = (value) => value?.constructor === Object;
const unwrapped = (value) => {
  if (value instanceof Data) return value.value;
  if (Array.isArray(value)) return value.map(unwrapped);
  return isPlain(value) ? Object.fromEntries(Object.entries(value).map(([k, one]) => [k, unwrapped(one)])) : value;
};

/** Each copy of `value` with one mistake in it, and what the refusal must quote. */
function* mistakesIn(value, key) {
  yield [WRONG, /Symbol\(wrong\)/];
  if (typeof value === 'string') yield ['', /''|""|empty/];
  if (typeof value === 'number') yield ['soon, or 3', /soon, or 3/];
  if (['name', 'selector'].includes(key)) yield [undefined, new RegExp(key)];
  if (Array.isArray(value)) for (const [wrong, quote] of mistakesIn(value[0])) yield [[wrong], quote];
  if (!isPlain(value)) return;
  yield [{ ...value, unheardOf: 1 }, /unheardOf/];
  if ('timeout' in value) yield [{ ...value, timout: 1 }, /did you mean "timeout"/];
  for (const [name, field] of Object.entries(value)) {
    for (const [wrong, quote] of mistakesIn(field, 'kind' in value && name)) yield [{ ...value, [name]: wrong }, quote];
  }
}

function* mistakenCalls(name, args) {
  for (const [index, value] of args.entries()) {
    for (const [wrong, quote] of mistakesIn(value)) yield [args.with(index, wrong), quote];
  }
  if (!CALLBACKS.includes(name)) yield [[...args, WRONG], /Symbol\(wrong\)/];
}

async function handlesIn(t) {
  const { cluster, ns } = t;
  const probe = probeOf(cluster.client, { metadata: { name: 'probe', namespace: ns.name } });
  const withProbe = Object.assign(cluster.namespace(ns.name), { probe: async () => probe });
  const interception = await intercept(cluster, { command: ['sleep', '600'], ready: () => true });
  const disturbance = interception.cutWatch({});
  await disturbance.cancel();
  return {
    ...{ interception, disturbance },
    ...{ t, cluster, ns, probe, metrics: parseMetrics('up 1'), sandbox: await t.sandbox() },
    setup: { dependsOn, spawn: t.spawn },
    program: await t.spawn(['sleep', '600']),
    history: await kubeproof.record(ns.pods()),
    view: await kubeproof.join({ pods: ns.pods() }, ({ pods }) => pods),
    traffic: await withProbe.traffic('http://web'),
    release: await ns.helm('web', 'shop/web'),
  };
}

describe('the public API', () => {
  let fake, usual;
  before(async () => {
    fake = await FakeCluster.start();
    const answerTo = (path) => (path === '/apis' ? '{"groups":[]}' : path.includes('/proxy/') && '[{}]');
    fake.intercept = ({ path, response }) => Boolean(answerTo(path) && response.end(answerTo(path)));
    // Only the handle of a release is needed, so no helm has to run.
    mock.method(Helm.prototype, 'run', async ([command]) => (command === 'version' ? 'v3.19.0' : ''));
    usual = { ...process.env };
    Object.assign(process.env, fake.env, { KUBEPROOF_ARTIFACTS: join(fake.folder, 'artifacts') });
  });
  after(async () => {
    await runScope().close();
    for (const name of [...Object.keys(fake.env), 'KUBEPROOF_ARTIFACTS']) {
      if (name in usual) process.env[name] = usual[name];
      else delete process.env[name];
    }
    mock.restoreAll();
    fake.close();
  });

  it('refuses each kind of mistake in every call, says what was wrong, and changes nothing', async () => {
    const problems = [];
    await kubeproof.withTest({ title: 'the public API' }, async (t) => {
      const owners = Object.entries(publicCalls(await handlesIn(t)));
      const rows = owners.flatMap(([owner, [target, calls]]) =>
        Object.entries(calls).map(([name, args]) => ({ title: owner ? `${owner}.${name}` : name, target, name, args })),
      );
      expect(rows.map(({ title }) => title).sort(), 'the rows of public-calls.js').to.eql(reportedCalls().sort());

      const writes = () => fake.requests.filter(({ method }) => method !== 'GET').length;
      const before = writes();
      for (const { title, target, name, args } of rows) {
        for (const [mistaken, quote] of mistakenCalls(name, args)) {
          const error = await (async () => void (await target[name](...unwrapped(mistaken))))().catch((one) => one);
          const kinds = [ArgumentError, kubeproof.SetupError, kubeproof.SelectorError];
          if (kinds.some((kind) => error instanceof kind) && quote.test(error.message)) continue;
          const call = inspect(unwrapped(mistaken), { depth: 1, breakLength: Infinity, compact: true }).slice(-150);
          problems.push(`${title} ${call}: ${error?.message.split('\n')[0] ?? 'it was accepted'}`);
        }
      }
      if (writes() > before) problems.push('a refused call wrote to the cluster');
    });
    expect(problems, problems.join('\n')).to.be.empty;
  });
});
