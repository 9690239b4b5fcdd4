import { expect } from 'chai';
import { SetupError, WaitError } from 'kubeproof';
import { istioDriver } from 'kubeproof/suites';
import { readFaults } from '#framework/cleanup/undo-log';
import { currentScope } from '#framework/scope/index';
import { runCase } from '#suites/cni-race/support/run-case';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { CHAIN, CHAIN_WITH_PLUGIN, HOME, installFakeIstio } from '../../support/fake-istio.js';
import { rejectionOf } from '../../support/rejection.js';

describe("Istio's driver on a fake cluster", () => {
  const server = useFakeCluster();
  let istio, notes;

  /** Installs Istio, and runs `work` as a test that has ended when this resolves. */
  async function inTest(settings, work) {
    istio = await installFakeIstio(server.fake, settings);
    notes = [];
    const { cluster } = istio;
    const scope = currentScope().child('a test');
    const t = {
      cluster,
      defer: (undo) => scope.defer('an undo', undo),
      annotate: ({ knownBugs }) => notes.push(...knownBugs.map(({ id, message }) => `${id} ${message}`)),
    };
    try {
      return await scope.run(async () => work({ ...t, ns: await cluster.createNamespace() }));
    } finally {
      await scope.close();
      await cluster.close();
    }
  }
  const opened = (settings, options) => inTest(settings, (t) => istioDriver(options).open(t, 'node'));

  it('asks next to nothing for a sidecar', async () => {
    expect((await opened()).podTemplate().metadata.annotations).to.eql({
      'sidecar.istio.io/proxyCPU': '1m',
      'sidecar.istio.io/proxyMemory': '16Mi',
    });
  });

  for (const [settings, families] of [
    [{}, ['IPv4']],
    [{ dualSidecars: true, dualIstiod: true }, ['IPv4', 'IPv6']],
  ]) {
    it(`expects ${families.join(' and ')} of ${JSON.stringify(settings)}`, async () => {
      expect((await opened(settings)).families).to.eql(families);
    });
  }

  for (const [settings, fix] of [
    [{ dualSidecars: true }, "set ISTIO_DUAL_STACK=true in istiod's env"],
    [{ injected: ['istio-init', 'istio-proxy'] }, 'cni.enabled=true'],
    [{ injected: [] }, 'as the default revision'],
  ]) {
    it(`refuses ${JSON.stringify(settings)} before it takes the agent away`, async () => {
      const error = await rejectionOf(opened(settings));
      expect(error).to.be.instanceOf(SetupError);
      expect(error.message).to.include(fix);
      expect([istio.found, istio.chain()]).to.eql([[], CHAIN_WITH_PLUGIN]);
    });
  }

  for (const [tag, options, version] of [
    ['1.30.3-distroless', {}, '1.30.3'],
    ['latest', {}, '1.29.0'],
    ['1.30.3', { version: '1.31.0' }, '1.31.0'],
  ]) {
    it(`takes the tag ${tag} with ${JSON.stringify(options)} for ${version}`, async () => {
      expect((await opened({ tag }, options)).version).to.equal(version);
    });
  }

  it("takes a stuck agent's entry out before the installed agent needs a sandbox, from an undo on disk", async () => {
    await inTest({}, async (t) => {
      const system = await istioDriver().open(t, 'node');
      await system.start({ modes: ['repair'] });
      istio.cleansUp = false;
      expect(JSON.stringify(readFaults(t.cluster.stateDir))).to.include('/etc/cni/mesh.d/10-pods.conflist');
    });
    expect(istio.found).to.eql([CHAIN, CHAIN]);
    expect(server.fake.list('DaemonSet').map(({ metadata }) => metadata.name)).to.eql(['istio-cni-node']);
  });

  it('opens with the plugin out of the chain, even if the installed agent left its entry', async () => {
    await inTest({}, async (t) => {
      istio.cleansUp = false;
      await istioDriver().open(t, 'node');
      expect(JSON.parse(istio.chain())).to.eql(JSON.parse(CHAIN));
    });
  });

  describe('in a case', () => {
    const driver = istioDriver();
    function runs(tag, act, { known = driver.knownBugs, probe } = {}) {
      const run = async (race) => {
        await race.start({ modes: ['repair'] });
        await act(race);
      };
      return inTest({ tag }, (t) => runCase(t, { title: 'a case', run }, { driver, patience: 300, probe }, known));
    }
    const never = (race) => race.podOnce(race.system.agents, 'it is so', () => false);

    const withoutSandbox = (message) => (race) => {
      const { metadata } = server.fake.put({ ...server.fake.get('Pod', 'agent', HOME), status: {} });
      const event = { involvedObject: metadata, reason: 'FailedCreatePodSandBox', message };
      server.fake.put({ kind: 'Event', metadata: { name: 'event', namespace: HOME }, ...event });
      return never(race);
    };
    const NO_KUBECONFIG = 'stat /var/run/istio-cni/istio-cni-kubeconfig: no such file or directory';

    function putPod(race, status) {
      const labels = { 'kubeproof.test/cni-workload': 'web' };
      const annotations = { 'sidecar.istio.io/status': '{}' };
      const metadata = { name: 'web', namespace: race.t.ns.name, labels, annotations };
      server.fake.put({ kind: 'Pod', metadata, spec: { nodeName: 'node' }, status });
    }
    const validating =
      (...exitCodes) =>
      (race) => {
        for (const exitCode of exitCodes) {
          const ended = { state: { terminated: { exitCode } }, lastState: { terminated: { exitCode: 126 } } };
          putPod(race, { initContainerStatuses: [{ name: 'istio-validation', ...ended }] });
        }
        return never(race);
      };

    it('excuses an agent that its own plugin locks out, and the wait for it, up to 1.30.3', async () => {
      await runs('1.30.3', withoutSandbox(NO_KUBECONFIG));
      expect(notes.join('\n')).to.match(/^istio\/istio#60668 agent-starts: .*\nistio\/istio#60668 gave-up: .*$/);
    });

    it('excuses a pod that is not repaired again, and the wait for it', async () => {
      await runs('1.31.0', validating(126, 0, 126));
      expect(notes.join('\n')).to.match(/^unreported: .* when it broke again.*\nunreported: .* gave-up: .*$/);
    });

    for (const [what, tag, act, finding] of [
      ['that agent on 1.30.4', '1.30.4', withoutSandbox(NO_KUBECONFIG), 'agent-starts: agent agent gets no sandbox'],
      ['an agent that lacks a sandbox for another reason', '1.30.3', withoutSandbox('no IP is left'), 'no IP is left'],
      ['a pod that was never repaired', '1.30.3', validating(126), 'broken pod web was not repaired;'],
    ]) {
      it(`does not excuse ${what}`, async () => {
        expect((await rejectionOf(runs(tag, act))).message).to.include(finding);
        expect(notes).to.eql([]);
      });
    }

    it('fails with a wait that no known bug explains', async () => {
      expect(await rejectionOf(runs('1.30.3', never))).to.be.instanceOf(WaitError);
    });

    it("lets a user's entry excuse a wait by its test's title", async () => {
      const known = [{ id: 'ours#1', versions: '*', rule: 'gave-up', matches: ({ test }) => test === 'a case' }];
      await runs('1.30.3', never, { known });
      expect(notes.join()).to.match(/^ours#1 gave-up: /);
    });

    it('calls a pod only in the families that Istio redirects', async () => {
      const called = [];
      const call = async (urls) => (called.push(...urls), [{ pod: 'web', body: '{"client":"127.0.0.6"}' }]);
      const podIPs = [{ ip: '10.1.0.5' }, { ip: 'fd00::5' }];
      const act = (race) => {
        putPod(race, { phase: 'Running', podIPs, conditions: [{ type: 'Ready', status: 'True' }] });
        race.observer.counterWasReset = true;
      };
      await runs('1.30.3', act, { probe: async () => ({ call }) });
      expect(called).to.eql(['http://10.1.0.5:8080/']);
    });
  });
});
