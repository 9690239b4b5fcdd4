import { expect } from 'chai';
import { decodeText, runProgram } from '#framework/os/index';
import { redact, rememberSecret } from '#framework/text/index';
import { rejectionOf } from '../../support/rejection.js';

describe('redaction', () => {
  it('masks a secret in the spellings that programs print', () => {
    const secret = 'p@ss "w0rd"/7\nsecond-line-9';
    rememberSecret(secret);
    const spellings = [
      secret,
      btoa(secret),
      JSON.stringify(secret).slice(1, -1),
      encodeURIComponent(secret),
      'second-line-9',
    ];
    for (const spelling of spellings) expect(redact(`<${spelling}>`)).to.equal('<[redacted]>');
  });

  it('masks the start of a secret that an assertion has cut short', () => {
    const token = 'tok_0123456789abcdefghijklmnopqrstuvwxyzABCDEF';
    rememberSecret(token);
    const message = `expected '${token.slice(0, 37)}…' to equal 'tok_0123 and more…'`;
    expect(redact(message)).to.equal("expected '[redacted]…' to equal 'tok_0123 and more…'");
  });

  it('masks keys and tokens that it was never told of', () => {
    const text =
      'Authorization: Bearer abc.def eyJhbGciOiJSUzI1.eyJhdWQiOlsi.c2lnbmF0dXJl -----BEGIN EC PRIVATE KEY-----\nMHc';
    expect(redact(text)).to.equal('Authorization: Bearer [redacted] [redacted] [redacted]');
  });

  it('leaves alone values that would blank out ordinary words', () => {
    for (const value of ['1', 'on', 'true']) rememberSecret(value);
    expect(redact('1 pod on a node: true')).to.equal('1 pod on a node: true');
  });
});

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
