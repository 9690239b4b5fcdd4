import { expect } from 'chai';
import { WebSocketServer } from 'ws';
import { exec, followLines, podTarget, waitForLog } from '#framework/pods/index';
import { rememberSecret } from '#framework/text/index';
import { rejectionOf } from '../../support/rejection.js';
import { reply, status, useScriptedApi } from '../../support/scripted-api.js';

describe('streams that break', () => {
  const t = useScriptedApi();
  const pod = () => podTarget(t.api.client, 'test', 'web');
  const onExec = (script) => new WebSocketServer({ server: t.api.server }).on('connection', script);
  const stdout = (bytes) => Buffer.concat([Buffer.of(1), Buffer.from(bytes)]);

  it('fails an exec whose connection closes with no exit code', async () => {
    onExec((socket) => socket.send(stdout('half'), () => socket.close()));
    expect((await rejectionOf(exec(pod(), ['ls']))).message).to.match(/closed before the command's exit code/);
  });

  it('joins a character that is split between two messages', async () => {
    onExec((socket) => {
      for (const byte of Buffer.from('é')) socket.send(stdout([byte]));
      socket.send(Buffer.from('\x03{"status":"Success"}'), () => socket.close());
    });
    expect(await exec(pod(), ['ls'])).to.deep.equal({ stdout: 'é', stderr: '', exitCode: 0 });
  });

  it('cuts off a silent exec, and shows its output so far', async () => {
    onExec((socket) => socket.send(stdout('so far')));
    expect((await rejectionOf(exec(pod(), ['ls'], { timeout: 1_000 }))).message).to.match(
      /ls in pod web timed out[^]*so far/,
    );
  });

  it('shows no part of a secret where it cuts a command or its output short', async () => {
    const secret = 'opening-of-the-secret-and-its-ending';
    rememberSecret(secret);
    onExec((socket) => socket.send(stdout(secret + '-'.repeat(985))));
    const { message } = await rejectionOf(exec(pod(), ['x'.repeat(65), secret], { timeout: 1_000 }));
    expect(message)
      .to.include('-'.repeat(985))
      .and.not.match(/opening|ending/);
  });

  it('fails a followed log that breaks off, instead of ending it', async () => {
    t.api.intercept = ({ response }) => response.write('one\n', () => response.destroy()) || true;
    const read = async () => {
      for await (const line of followLines(pod(), 'main', new AbortController().signal)) expect(line).to.equal('one');
    };
    expect((await rejectionOf(read())).message).to.match(/the log of pod web broke off/);
  });

  it('waits for a log line through a broken stream and a brief 403', async () => {
    const script = [
      (response) => response.write('starting\n', () => response.destroy()),
      (response) => reply(response, 403, status(403, 'Forbidden')),
      (response) => response.end('starting\nready\n'),
    ];
    t.api.intercept = ({ type, response }) => type.endsWith('/log') && (script.shift()(response) || true);
    expect(await waitForLog(pod(), /^rea/g)).to.equal('ready');
  });
});
