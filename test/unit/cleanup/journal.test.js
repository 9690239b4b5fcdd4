import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { replayJournals, writeJournal } from '#framework/cleanup/journal';
import { holdCluster } from '#framework/cleanup/cluster-lock';
import { startScript } from '../../support/node-script.js';
import { rejectionOf } from '../../support/rejection.js';

const undoing = (word) => [{ type: 'exec', node: 'n', argv: [word] }];

describe('the fault journal and the cluster lock', () => {
  let cluster, ran, exitCode, others;
  const journals = () => readdirSync(join(cluster.stateDir, 'faults'));

  function inAnotherProcess(body) {
    const other = startScript(`
      import { writeJournal } from '#framework/cleanup/journal';
      import { holdCluster } from '#framework/cleanup/cluster-lock';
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
    cluster = { stateDir: mkdtempSync(join(tmpdir(), 'kubeproof-journal-')), provider: { exec } };
  });

  afterEach(async () => {
    await Promise.all(others.map(kill));
    rmSync(cluster.stateDir, { recursive: true });
  });

  it("replays a killed process's faults, newest first, and never a live one's", async () => {
    const other = inAnotherProcess("for (const word of ['a', 'b']) await writeJournal(cluster, word, undoing(word))");
    await other.printed('done');
    await replayJournals(cluster);
    expect(ran).to.deep.equal([]);
    await kill(other);
    await Promise.all([replayJournals(cluster), replayJournals(cluster)]);
    expect(ran).to.deep.equal(['b', 'a']);
    expect(journals()).to.deep.equal([]);
  });

  it('lets no test run after a failed undo until the cluster is mended', async () => {
    const undo = await writeJournal(cluster, 'break it', undoing('a'));
    exitCode = 1;
    await rejectionOf(undo());
    expect((await rejectionOf(holdCluster(cluster, 'shared'))).message).to.include('"break it" cannot be undone');
    exitCode = 0;
    await (await holdCluster(cluster, 'shared')).close();
    expect(journals()).to.deep.equal([]);
  });

  for (const [text, message] of [
    ['{"version":2}', 'upgrade kubeproof'],
    ['{"vers', 'cannot be read'],
    ['null', 'not a fault journal'],
  ]) {
    it(`refuses the journal ${text} and keeps it`, async () => {
      mkdirSync(join(cluster.stateDir, 'faults'));
      writeFileSync(join(cluster.stateDir, 'faults/1.json'), text);
      expect((await rejectionOf(replayJournals(cluster))).message).to.include(message);
      expect(journals()).to.deep.equal(['1.json']);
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
