import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { WebSocketServer } from 'ws';
import { copyFrom, copyTo, podTarget } from '#framework/pods/index';
import { rejectionOf } from '../../support/rejection.js';
import { useScriptedApi } from '../../support/scripted-api.js';
import { useFolders } from '../../support/temporary-folder.js';

describe('copies', () => {
  const t = useScriptedApi();
  const folderWith = useFolders();
  const pod = () => podTarget(t.api.client, 'test', 'web');
  const modeOf = (...path) => (statSync(join(...path)).mode & 0o7777).toString(8);
  let home, complaint;

  // The container is a temporary folder, in which the commands really run.
  beforeEach(() => {
    [home, complaint] = [folderWith(), ''];
    new WebSocketServer({ server: t.api.server }).on('connection', (socket, { url }) => {
      const query = new URL(url, 'http://localhost').searchParams;
      const [program, ...args] = query.getAll('command');
      const input = [];
      const run = () => {
        const { stdout, stderr, status } = spawnSync(program, args, { cwd: home, input: Buffer.concat(input) });
        const causes = [{ reason: 'ExitCode', message: String(complaint ? 1 : status) }];
        [stdout, stderr + complaint, JSON.stringify({ details: { causes } })].forEach((data, index) =>
          socket.send(Buffer.concat([Buffer.of(index + 1), Buffer.from(data)])),
        );
        socket.close();
      };
      if (query.get('stdin') === 'false') return run();
      socket.on('message', (data) => (data[0] === 0 ? input.push(data.subarray(1)) : run()));
    });
  });

  it('keep permissions in both directions, but for setuid and setgid', async () => {
    const [source, back] = [folderWith({ key: '', tool: '' }), folderWith()];
    chmodSync(join(source, 'key'), 0o400);
    chmodSync(join(source, 'tool'), 0o6700);
    await copyTo(pod(), source, 'in');
    expect([modeOf(home, 'in/key'), modeOf(home, 'in/tool')]).to.eql(['400', '700']);
    chmodSync(join(home, 'in/tool'), 0o6700);
    await copyFrom(pod(), 'in', back);
    expect([modeOf(back, 'key'), modeOf(back, 'tool')]).to.eql(['400', '700']);
  });

  it('put a file inside a folder that exists, and leave the mode of a folder that they fill', async () => {
    const source = folderWith({ 'a.txt': 'a' });
    mkdirSync(join(source, 'empty'));
    mkdirSync(join(home, 'volume'));
    chmodSync(join(home, 'volume'), 0o777);
    await copyTo(pod(), join(source, 'a.txt'), join(home, 'volume'));
    await copyTo(pod(), join(source, 'a.txt'), '.');
    expect(['volume/a.txt', 'a.txt'].map((path) => readFileSync(join(home, path), 'utf8'))).to.eql(['a', 'a']);
    await copyTo(pod(), source, 'volume');
    expect([modeOf(home, 'volume'), ...readdirSync(join(home, 'volume'))]).to.eql(['777', 'a.txt', 'empty']);
  });

  it('leave out a pipe, and reach a local folder through a link', async () => {
    const [inPod, local] = [folderWith({ log: 'text' }), folderWith()];
    execFileSync('mkfifo', [join(inPod, 'pipe')]);
    symlinkSync(local, join(home, 'link'));
    await copyFrom(pod(), inPod, join(home, 'link'));
    expect(readdirSync(local)).to.eql(['log']);
  });

  it('accept a file that grew meanwhile, and no other complaint of tar', async () => {
    const inPod = folderWith({ log: 'text' });
    complaint = 'tar: ./log: file changed as we read it\n';
    await copyFrom(pod(), inPod, join(home, 'out'));
    expect(readFileSync(join(home, 'out/log'), 'utf8')).to.equal('text');
    complaint += "tar: can't open './key': Permission denied\n";
    expect(await rejectionOf(copyFrom(pod(), inPod, join(home, 'out')))).to.include({ code: 'CopyFailed' });
  });

  it('fail for a link that leads nowhere', async () => {
    symlinkSync('absent', join(home, 'link'));
    expect(await rejectionOf(copyFrom(pod(), 'link', folderWith() + '/'))).to.include({ code: 'CopyFailed' });
  });
});
