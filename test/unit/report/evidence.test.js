import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect } from 'chai';
import { limits } from '#framework/report/evidence/limits';
import { fromRuntimeFormat, LogTail } from '#framework/report/evidence/pod-logs';
import { watchTest } from '#framework/report/index';
import { Scope, step } from '#framework/scope/index';
import { redact, rememberSecret } from '#framework/text/index';
import { record } from 'kubeproof';
import { filesUnder, useArtifactFolder } from '../../support/artifact-folder.js';
import { reply, status, useScriptedApi } from '../../support/scripted-api.js';
import { traceIn } from '../../support/trace-samples.js';

const ended = { containerID: 'c', restartCount: 0, state: { terminated: { message: 'perhaps a password' } } };
const crashed = {
  status: {
    containerStatuses: [{ name: 'app', ...ended }],
    ephemeralContainerStatuses: [{ name: 'debugger', ...ended }],
  },
};

describe('evidence, when the cluster or the disk misbehaves', () => {
  const server = useScriptedApi();
  const t = useArtifactFolder();
  const usual = { limits: { ...limits }, artifacts: process.env.KUBEPROOF_ARTIFACTS ?? '' };
  let scope, watcher, history;

  beforeEach(async () => {
    process.env.KUBEPROOF_ARTIFACTS = t.folder;
    scope = new Scope('test');
    watcher = watchTest(scope, { title: ['../shop', 'sells/things'] });
    scope.emit({ type: 'namespace', name: 'test', cluster: { name: 'scripted', client: server.api.client } });
    history = await scope.run(() => record(server.api.pods()));
  });
  afterEach(async () => {
    await watcher.close();
    await scope.close();
    Object.assign(limits, usual.limits);
    process.env.KUBEPROOF_ARTIFACTS = usual.artifacts;
  });

  async function putPod(...states) {
    for (const state of states) server.api.put('web', state);
    await history.changes();
  }
  const collect = async () => filesUnder((await watcher.collect(new Error('out of stock'))).folder);

  it("shares the test's own watch, and writes nothing for a test that passes", async () => {
    await putPod({});
    await watcher.close();
    expect(server.api.count('watch')).to.equal(1);
    expect(filesUnder(t.folder)).to.eql({});
  });

  it('asks the cluster nothing for a test that does nothing', async () => {
    const idle = new Scope('idle');
    const idleWatcher = watchTest(idle, { title: ['idle'] });
    idle.emit({ type: 'namespace', name: 'idle', cluster: { name: 'scripted', client: server.api.client } });
    await idle.close();
    // A round trip, by the end of which any request would have arrived.
    await putPod({});
    await idleWatcher.close();
    expect(server.api.requests.filter(({ type }) => type.includes('/idle/'))).to.eql([]);
  });

  async function collectOneNode() {
    const node = { metadata: { name: 'lonely', uid: 'n' } };
    server.api.intercept = ({ type, response }) => {
      if (type === '/api/v1') reply(response, 200, { resources: [{ kind: 'Node', name: 'nodes', namespaced: false }] });
      if (type === '/api/v1/nodes') reply(response, 200, { items: [node] });
      return response.writableEnded;
    };
    const clusters = [{ name: 'scripted', client: server.api.client }];
    const { folder } = await watchTest(new Scope('bare'), { title: ['bare'], clusters }).collect(new Error('no'));
    return filesUnder(folder);
  }

  it('has the nodes of a cluster in which the test used no namespace', async () => {
    expect((await collectOneNode())['nodes/lonely/node.yaml']).to.include('name: lonely');
  });

  it('says that objects are missing when no time was left to write them', async () => {
    limits.collectingMs = 0;
    expect((await collectOneNode())['missing.txt']).to.include('no time was left');
  });

  it('gives up on a server that does not answer, and keeps the error, steps and history', async () => {
    await scope.run(() => step('stock the shop', () => putPod({}, crashed)));
    limits.readingMs = 200;
    server.api.intercept = () => true;
    const files = await collect();

    expect(files['error.txt']).to.include('out of stock');
    expect(files['missing.txt']).to.include('gave up after 200 ms');
    const { lanes, steps } = traceIn(files['trace.html']);
    expect(lanes[0].states).to.have.length(2);
    expect(steps.map(({ title }) => title)).to.include('stock the shop');
    expect(lanes[0].missing.events).to.include('could not be read: gave up after 200 ms');
    expect(lanes[0].missing.logs).to.include('withheld');
  });

  it("keeps a kubelet's log when its Node cannot be read", async () => {
    server.api.intercept = () => true;
    limits.readingMs = 200;
    const stdout = 'E0101 00:00:00.000000 1 kubelet.go:1] out of memory\n';
    const provider = { nodes: async () => [{ name: 'worker' }], exec: async () => ({ stdout, exitCode: 0 }) };
    const clusters = [{ name: 'scripted', client: server.api.client, provider }];
    const { trace } = await watchTest(new Scope('bare'), { title: ['bare'], clusters }).collect(new Error('no'));

    const [{ name, logs, missing }] = traceIn(readFileSync(trace, 'utf8')).lanes;
    expect([name, logs[0].text, missing.object]).to.eql(['worker', stdout.trim(), 'This Node could not be read.']);
  });

  it("says that a log did not arrive, marks the error's findings, and links to the report", async () => {
    server.api.intercept = ({ type }) => type.endsWith('/log');
    limits.requestMs = 60_000;
    limits.readingMs = 1_000;
    process.env.KUBEPROOF_REPORT = t.folder;
    scope.defer('forget the report', () => delete process.env.KUBEPROOF_REPORT);
    await putPod({}, crashed);
    const error = Object.assign(new Error('no'), { findings: [{ rule: 'alive', message: 'Pod web has ended' }] });
    const { lanes, highlights, report } = traceIn(readFileSync((await watcher.collect(error)).trace, 'utf8'));

    expect(lanes[0].logs[0].note).to.equal('This log could not be read: it did not arrive in full');
    expect(highlights[0]).to.deep.include({ rule: 'alive', lanes: [0] });
    expect(report).to.equal('../../index.html#evidence-shop/sells-things');
  });

  for (const [code, isShown] of [
    [200, true],
    [403, false],
  ]) {
    it(`${isShown ? 'shows' : 'withholds'} a pod's log when listing Secrets gives ${code}`, async () => {
      server.api.intercept = ({ type, response }) => {
        if (type.endsWith('/log')) reply(response, 200, 'perhaps a password\n');
        else if (type.endsWith('/secrets') && code === 403) reply(response, 403, status(403, 'Forbidden'));
        return response.writableEnded;
      };
      await putPod({}, crashed);
      const everything = Object.values(await collect()).join();
      expect([everything.includes('perhaps a password'), everything.includes('are withheld')]).to.eql([
        isShown,
        !isShown,
      ]);
    });
  }

  it('saves the logs of many pods at once without a warning from Node', async () => {
    const warnings = [];
    const note = ({ message }) => warnings.push(message);
    process.on('warning', note);
    scope.defer('stop listening', () => process.off('warning', note));
    server.api.intercept = ({ type, response }) => type.endsWith('/log') && (reply(response, 200, 'said\n'), true);
    for (const state of [{}, crashed]) for (let index = 0; index < 30; index++) server.api.put(`web-${index}`, state);
    await history.changes();

    expect(Object.values(await collect()).filter((text) => text === 'said\n')).to.have.length(60);
    expect(warnings).to.eql([]);
  });

  it('masks a Secret in what is written, but not in titles, folders and names', async () => {
    rememberSecret('outlet');
    const named = watchTest(scope, { title: ['outlet', 'opens the outlet'] });
    scope.emit({ type: 'namespace', name: 'test', cluster: { name: 'scripted', client: server.api.client } });
    server.api.put('outlet-1', { spec: { hostname: 'user=outlet' } });
    await scope.run(() => step('open', () => history.changes()));
    const { folder } = await named.collect(new Error('outlet-1 refused user=outlet'));
    await named.close();

    const files = filesUnder(folder);
    expect(redact(folder)).to.equal(join(t.folder, 'outlet/opens-the-outlet'));
    expect(files['error.txt']).to.match(/^outlet › opens the outlet\n\nError: outlet-1 refused user=\[redacted\]/);
    const { title, lanes, values } = traceIn(files['trace.html']);
    expect(values).to.include.members(['outlet-1', 'user=[redacted]']);
    expect([title[0], lanes[0].name, lanes[0].mentioned]).to.eql(['outlet', 'outlet-1', true]);
  });

  it('keeps the first and the latest states of an object that never rests, and says so', async () => {
    limits.statesPerObject = 3;
    await putPod(...['A', 'B', 'C', 'D', 'E'].map((reason) => ({ status: { phase: 'Failed', reason } })));
    const { lanes, gaps } = traceIn((await collect())['trace.html']);
    expect(lanes[0].states.map(({ label }) => label)).to.eql(['A', 'D', 'E']);
    expect(gaps.join()).to.include('were dropped');
  });

  it('gives each failure of one title a folder of its own, inside the artifacts folder', async () => {
    const [first, second] = [await watcher.collect(new Error('one')), await watcher.collect(new Error('two'))];
    expect([first.folder, second.folder]).to.eql(
      ['sells-things', 'sells-things-2'].map((name) => join(t.folder, 'shop', name)),
    );
  });

  it('does not throw when the folder cannot be made', async () => {
    writeFileSync(join(t.folder, 'shop'), '');
    expect(await watcher.collect(new Error('out of stock'))).to.equal(undefined);
  });
});

describe('a saved log', () => {
  it('is cut only between lines', async () => {
    const tail = new LogTail();
    await tail.read(Readable.from([`${'x'.repeat(limits.logBytes)}\n`, 'last\n'], { objectMode: false }));
    expect(tail.text).to.equal('(earlier output was cut)\nlast\n');
  });

  it('joins the parts into which the runtime splits a long line', () => {
    expect(fromRuntimeFormat('t1 stdout P pass\nt2 stdout F word\nt3 stderr F next\n')).to.equal(
      't1 password\nt3 next\n',
    );
  });
});
