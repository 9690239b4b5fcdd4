import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { readChanges, readFaults } from '#framework/cleanup/undo-log';
import { openCluster } from '#framework/cluster/index';
import { readRecord, writeRecord } from '#framework/kind/record';
import { thisProcess, writeFileAtomically } from '#framework/os/index';
import { useFakeCluster } from '../../support/fake-cluster.js';
import { useFolders } from '../../support/temporary-folder.js';

const RELEASED = join(import.meta.dirname, '../../formats/cluster-state-v1');
const NAME = 'kubeproof-6b3302c1';
const [PLANE, WORKER] = [`${NAME}-control-plane`, `${NAME}-worker`];

const textOf = (path) => readFileSync(join(RELEASED, path), 'utf8');
const filesIn = (folder) => readdirSync(join(RELEASED, folder)).map((name) => join(folder, name));
const storedIn = (folder) => filesIn(folder).map((path) => JSON.parse(textOf(path)));
/** A process of another host counts as alive, so the run is moved to this one, under a start time that none has. */
const asDeadHere = (path) =>
  textOf(path).replaceAll('builder pid:[1]', thisProcess().host).replaceAll('164181', 'long ago');

describe("version 1 of a cluster's state", () => {
  const t = useFakeCluster();
  const folderWith = useFolders();

  it('opens whole: the undo ledger', () => {
    const stored = filesIn('undo').map((path) => ({ ...JSON.parse(textOf(path)), path: join(RELEASED, path) }));
    expect(readChanges(RELEASED)).to.deep.equal(stored.toReversed()).and.have.length(5);
  });

  it('opens whole: the fault journals', () => {
    const read = readFaults(RELEASED).map(({ version, owner, undo }) => ({
      version,
      owner,
      title: undo.title,
      undo: undo.actions,
    }));
    expect(read).to.deep.equal(storedIn('faults').toReversed()).and.have.length(5);
  });

  it('opens whole: the cluster record', async () => {
    const path = join(t.fake.env.KUBEPROOF_CACHE, 'clusters', NAME, 'cluster.json');
    await writeFileAtomically(path, textOf('cluster.json'));
    await writeRecord({ ...(await readRecord(NAME)), usedAt: 1 });
    // The private engine has only images from packages, whatever the record says.
    const expected = { ...JSON.parse(textOf('cluster.json')), usedAt: 1, fromPackages: true };
    expect(JSON.parse(readFileSync(path, 'utf8'))).to.deep.equal(expected);
  });

  it("finds a killed run's namespace by the owner annotation alone", async () => {
    t.fake.put(JSON.parse(asDeadHere('objects.json')).find(({ kind }) => kind === 'Namespace'));
    await (await openCluster({ name: NAME, kubeconfigPath: t.fake.kubeconfig })).close();
    expect(t.fake.get('Namespace', 'shop-kchbt')).to.equal(undefined);
  });

  /** Nodes on which the control plane is paused, and the scheduler runs from another manifest than its own. */
  function brokenNodes(stateDir) {
    const nodes = {
      stateDir,
      paused: true,
      manifest: 'spec: { containers: [{ command: [kube-scheduler] }] }',
      ran: [],
    };
    const answer = (text, stdin) => {
      if (text.startsWith('rm -f /etc/kubernetes/manifests')) nodes.manifest = '';
      if (stdin) nodes.manifest = stdin;
      if (text.includes('|| cat "$1"')) return nodes.manifest;
      if (!text.includes('pgrep') || !nodes.manifest) return '';
      return ['1', ...parse(nodes.manifest).spec.containers[0].command, ''].join('\0');
    };
    return Object.assign(nodes, {
      nodes: async () => [{ name: PLANE, role: 'control-plane' }],
      control: async (_node, action) => void (nodes.paused = action === 'pause'),
      async exec(node, argv, { stdin } = {}) {
        if (node === PLANE && nodes.paused) return { exitCode: 1, stdout: '', stderr: 'paused' };
        nodes.ran.push({ type: 'exec', node, argv });
        return { exitCode: 0, stdout: answer(argv.join(' '), stdin), stderr: '' };
      },
    });
  }

  it('recovers a killed run from it', async () => {
    const { fake } = t;
    const uids = JSON.parse(textOf('objects.json')).map((object) => [
      object.metadata.uid,
      fake.put(object).metadata.uid,
    ]);
    const onFake = (path) => uids.reduce((text, [real, faked]) => text.replaceAll(real, faked), asDeadHere(path));
    const stateDir = folderWith(
      Object.fromEntries(['undo', 'faults'].flatMap(filesIn).map((path) => [path, onFake(path)])),
    );
    const { status } = fake.get('Node', 'node');
    const taints = [{ key: 'example.test/drained', effect: 'PreferNoSchedule' }, { key: 'theirs' }];
    for (const name of [PLANE, WORKER]) fake.put({ kind: 'Node', metadata: { name }, spec: { taints }, status });
    const labels = { owner: 'helm', name: 'notes', 'kubeproof.test/run': storedIn('undo')[0].run };
    fake.put({ kind: 'Secret', metadata: { name: 'release', namespace: 'shop-kchbt', labels } });
    const chart = 'echo "{ apiVersion: v1, kind: ConfigMap, metadata: { name: from-chart } }"';
    const helm = join(folderWith({ helm: `#!/bin/sh\necho "$@" >>"$0.log"\n${chart}` }), 'helm');
    chmodSync(helm, 0o755);
    const provider = brokenNodes(stateDir);

    await (
      await openCluster({ name: NAME, kubeconfigPath: fake.kubeconfig, provider, tool: async () => helm })
    ).close();

    const [, daemonSet, file, scheduler] = storedIn('faults').map(({ undo }) => undo[0]);
    expect(provider).to.include({ paused: false, manifest: scheduler.manifest });
    expect(provider.ran).to.deep.include(file);
    expect(fake.get('DaemonSet', 'agent', 'default').spec).to.deep.equal(daemonSet.object.spec);
    expect(fake.get('Node', WORKER).spec.taints).to.deep.equal([{ key: 'theirs' }]);
    expect(fake.list('ConfigMap').map(({ data }) => data)).to.deep.equal([{ level: 'info' }, { level: 'info' }]);
    expect(readFileSync(`${helm}.log`, 'utf8')).to.include('uninstall notes');
    expect([fake.get('ClusterRole', 'shop-reader'), fake.get('Namespace', 'shop-kchbt')]).to.deep.equal([
      undefined,
      undefined,
    ]);
    expect([...readChanges(stateDir), ...readFaults(stateDir)]).to.deep.equal([]);
  });
});
