import { expect } from 'chai';
import { decodeText, runProgram } from '#framework/os/index';
import { rejectionOf } from '../../support/rejection.js';

describe('decoding a file', () => {
  it('gives the same text for every way of saving it', () => {
    const utf16 = (text) => Buffer.from(text, 'utf16le');
    const files = [
      Buffer.from('\ufeffa: é\r\nb'),
      utf16('\ufeffa: é\r\nb'),
      utf16('a: é\nb'),
      utf16('\ufeffa: é\rb').swap16(),
    ];
    for (const bytes of files) expect(decodeText(bytes)).to.equal('a: é\nb');
  });
});

describe('running a program', () => {
  it('passes arguments as they are', async () => {
    expect((await runProgram('printf', ['%s', '$(echo no); *'])).stdout).to.equal('$(echo no); *');
  });

  it('masks a private key that begins above the lines that are shown', async () => {
    const input = `-----BEGIN PRIVATE KEY-----\n${'c2VjcmV0\n'.repeat(40)}-----END PRIVATE KEY-----\nrefused`;
    const { message } = await rejectionOf(runProgram('sh', ['-c', 'cat; exit 1'], { input }));
    expect(message).to.include('refused').and.not.include('c2VjcmV0');
  });

  it('reports a failure with its output, and a missing program with the fix', async () => {
    expect((await rejectionOf(runProgram('sh', ['-c', 'echo broken >&2; exit 3']))).message).to.match(
      /exited 3:\n {2}broken/,
    );
    expect((await rejectionOf(runProgram('no-such-program', []))).message).to.match(/not found\n {2}fix: install/);
  });
});
