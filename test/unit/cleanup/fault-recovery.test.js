import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { holdCluster, logFault, recoverFaults } from '#framework/cleanup/index';
import { startScript } from '../../support/node-script.js';
import { rejectionOf } from '../../support/rejection.js';

const undoing = (word) => [{ type: 'exec', node: 'n', argv: [word] }];

describe('the undo of faults, and the cluster lock', () => {
  let cluster, ran, exitCode, others;
  const records = () => readdirSync(join(cluster.stateDir, 'undo'));

  function inAnotherProcess(body) {
    const other = startScript(`
      import { holdCluster, logFault } from '#framework/cleanup/index';
      const cluster = ${JSON.stringify({ stateDir: cluster.stateDir })};
      const undoing = ${undoing};
      setInterval(() => {}, 1000);
      ${body};
      console.log('done');`);
    others.push(other);
    return other;
  }

  async function kill({ child, ended }) {
    child.kill('SIGKILL');
    await ended;
  }

  beforeEach(() => {
    [ran, exitCode, others] = [[], 0, []];
    const exec = async (_node, [word]) => (ran.push(word), { stdout: '', stderr: 'refused', exitCode });
    cluster = { stateDir: mkdtempSync(join(tmpdir(), 'kubeproof-faults-')), provider: { exec } };
  });

  afterEach(async () => {
    await Promise.all(others.map(kill));
    rmSync(cluster.stateDir, { recursive: true });
  });

  it("replays a killed process's faults, newest first, and never a live one's", async () => {
    const other = inAnotherProcess(
      "for (const word of ['a', 'b']) await logFault(cluster, { title: word, actions: undoing(word) })",
    );
    await other.printed('done');
    await recoverFaults(cluster);
    expect(ran).to.deep.equal([]);
    await kill(other);
    await Promise.all([recoverFaults(cluster), recoverFaults(cluster)]);
    expect(ran).to.deep.equal(['b', 'a']);
    expect(records()).to.deep.equal([]);
  });

  it('lets no test run after a failed undo until it has succeeded', async () => {
    const undo = await logFault(cluster, { title: 'break it', actions: undoing('a') });
    exitCode = 1;
    await rejectionOf(undo());
    expect((await rejectionOf(holdCluster(cluster, 'shared'))).message).to.include('"break it" cannot be undone');
    exitCode = 0;
    await (await holdCluster(cluster, 'shared')).close();
    expect(records()).to.deep.equal([]);
  });

  for (const [text, message] of [
    ['{"version":3}', 'upgrade kubeproof'],
    ['{"vers', 'a-1.fault.json is damaged'],
    ['null', 'a-1.fault.json is damaged'],
  ]) {
    it(`refuses the record ${text} and keeps it`, async () => {
      mkdirSync(join(cluster.stateDir, 'undo'));
      writeFileSync(join(cluster.stateDir, 'undo/a-1.fault.json'), text);
      expect((await rejectionOf(recoverFaults(cluster))).message).to.include(message);
      expect(records()).to.deep.equal(['a-1.fault.json']);
    });
  }

  it('lets tests share the cluster, and makes a fault wait for them', async () => {
    const mine = await holdCluster(cluster, 'shared');
    const other = inAnotherProcess(
      "await holdCluster(cluster, 'shared'); console.log('shared'); await holdCluster(cluster, 'exclusive')",
    );
    await other.printed('shared');
    await other.printed('waiting for the other tests');
    // A second holder here must not queue behind the process that waits for the first.
    await (await holdCluster(cluster, 'shared')).close();
    await mine.close();
    await other.printed('done');
  });

  it('does not deadlock when two tests start a fault at once', async () => {
    const mine = await holdCluster(cluster, 'shared');
    const other = inAnotherProcess(
      "const test = await holdCluster(cluster, 'shared'); await (await holdCluster(cluster, 'exclusive')).close(); await test.close()",
    );
    await other.printed('waiting for the other tests');
    await (await holdCluster(cluster, 'exclusive')).close();
    await mine.close();
    await other.printed('done');
  });
});
