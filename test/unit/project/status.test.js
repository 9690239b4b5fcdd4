import { writeFileSync } from 'node:fs';
import { expect } from 'chai';
import { newEntry, saveEntry } from '#framework/cleanup/undo-log';
import { thisProcess } from '#framework/os/index';
import { filesUnder } from '../../support/artifact-folder.js';
import { useUsualHost } from '../../support/usual-host.js';

const dead = { ...thisProcess(), started: 'long ago' };
const deletionOf = (name) => ({ type: 'delete', ref: { apiVersion: 'v1', kind: 'Namespace', name } });

describe('kubeproof status', () => {
  const host = useUsualHost();

  it('makes no cache and asks Docker nothing when there is no cluster', async () => {
    expect(await host.kubeproof(['status'])).to.include({
      exitCode: 0,
      stdout: 'kubeproof has no cluster on this machine.\n',
    });
    expect(host.calls()).to.eql([]);
    expect(Object.keys(filesUnder(host.folder)).filter((name) => name.startsWith('cache'))).to.eql([]);
  });

  it('shows the nodes, the live users, what is kept and what is owed, and changes nothing', async () => {
    host.set({ clusters: ['ours'] });
    const [ours, other] = [host.path('cache/clusters/ours'), host.path('cache/connected/other')];
    const leave = (folder, undo, facts) => saveEntry({ ...newEntry(folder, undo), owner: dead, ...facts });
    await leave(ours, deletionOf('failed-test'), { kept: true });
    await leave(ours, deletionOf('running-test'), { owner: thisProcess() });
    await leave(ours, { type: 'fault', title: 'pause\n\x1b[2Ja node', actions: [] });
    await leave(other, deletionOf('killed-test'));
    const engine = { endpoint: `unix://${host.path('docker.sock')}` };
    const users = [thisProcess(), { ...dead, pid: 1 }];
    const record = {
      version: 1,
      name: 'ours',
      project: host.folder,
      engine,
      users,
      lifetime: 'kept',
      verifiedBoots: '',
    };
    writeFileSync(`${ours}/cluster.json`, JSON.stringify(record));
    const before = filesUnder(host.path('cache'));

    const { stdout, exitCode } = await host.kubeproof(['status']);

    expect(stdout.split('\n').map((line) => line.trim().replace(/ +/g, ' '))).to.eql([
      ...['kubeproof has 1 cluster on this machine.', '', 'ours', `project ${host.folder} (this one)`],
      ...['nodes 1 running', `used by process ${process.pid}`, 'stays until `kubeproof down`'],
      ...['kept Namespace failed-test', 'to undo the fault "pause a node"', ''],
      ...['an existing cluster', `records ${other}`, 'to undo delete Namespace killed-test', ''],
    ]);
    expect(exitCode).to.equal(0);
    expect(filesUnder(host.path('cache'))).to.eql(before);
    for (const { line } of host.calls()) expect(line).to.match(/^docker (version|info|ps|container inspect)\b/);
  });
});
