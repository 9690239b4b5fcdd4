import { inspect } from 'node:util';
import { expect } from 'chai';
import { execa } from 'execa';
import { ApiError, rememberSecretsIn } from '#framework/api/index';
import { endOf, redact, rememberName, rememberSecret, safeError, startOf } from '#framework/text/index';

const learn = (stringData) => rememberSecretsIn({ apiVersion: 'v1', kind: 'Secret', stringData });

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

  it("spares objects' names and paths, and masks the same word elsewhere", () => {
    learn({ username: 'bazaar' });
    rememberSecretsIn({ kind: 'PodList', items: [{ metadata: { name: 'bazaar-6d5f', namespace: 'my-bazaar' } }] });
    rememberName('artifacts/bazaar/sells');
    const names = 'Pod/bazaar-6d5f. web.my-bazaar.svc artifacts/bazaar/sells/trace.html';
    expect(redact(`${names} user=bazaar bazaar-other`)).to.equal(`${names} user=[redacted] [redacted]-other`);
  });

  it("masks a URL's password even where it is a name", () => {
    rememberName('maria');
    expect(redact('mysql://maria:maria@maria:3306/x')).to.equal('mysql://maria:[redacted]@maria:3306/x');
  });

  it("masks the passwords inside a Secret's URLs and files, and not their other settings", () => {
    learn({
      url: 'postgres://app:p%40ss-in-url@db-host/x?sslpassword=in-query&a=b',
      '.env': 'PORT=54329\r\nexport DB_PASSWORD="two words-1"\r\nSTRIPE_KEY=sk;live # comment\r\n',
      'config.json': '{"user":"somebody","token":"in-json"}',
    });
    for (const secret of ['p@ss-in-url', 'p%40ss-in-url', 'in-query', 'two words-1', 'sk;live', 'in-json'])
      expect(redact(`<${secret}>`)).to.equal('<[redacted]>');
    expect(redact('db-host 54329 somebody')).to.equal('db-host 54329 somebody');
  });

  it('masks literal environment values whose names say that they are credentials', () => {
    const values = { PGPASSWORD: 'env-one', API_KEY: 'env-two', TOKEN_TTL: 'env-three', PASSWORD_FILE: 'env-four' };
    const env = Object.entries(values).map(([name, value]) => ({ name, value }));
    rememberSecretsIn({ kind: 'Deployment', spec: { template: { spec: { containers: [{ env }] } } } });
    expect(redact(Object.values(values).join())).to.equal('[redacted],[redacted],env-three,env-four');
  });

  it('takes nothing from a custom resource that is called Secret', () => {
    rememberSecretsIn({ apiVersion: 'example.com/v1', kind: 'Secret', stringData: { a: 'not-hidden' } });
    expect(redact('not-hidden')).to.equal('not-hidden');
  });

  it('leaves no half of a secret wherever a text is cut, even of one that is learnt afterwards', () => {
    rememberSecret('QQQQ QQQQ');
    const text = 'before=QQQQ QQQQ, and ZZZZZZZZ after';
    const cuts = [...text].flatMap((_, most) => [startOf(text, most), endOf(text, most)]);
    rememberSecret('ZZZZZZZZ');
    expect(cuts.map(redact).filter((cut) => /[QZ]/.test(cut))).to.eql([]);
    expect([startOf(text, 25), endOf(text, 8)]).to.eql(['before=QQQQ QQQQ, and ', ' after']);
  });
});

describe('an error', () => {
  const secret = 'hunter2-in-error';
  before(() => rememberSecret(secret));

  it('is whole for the program that catches it', () => {
    expect(new ApiError(422, 'Invalid', `${secret} is invalid`).message).to.equal(`${secret} is invalid`);
  });

  it('is masked and inert in all that a runner may print', () => {
    const text = `${secret}\u001b[2J\u0007`;
    const inner = Object.assign(new Error(text), { result: { stderr: text } });
    const causes = [inner, new DOMException(text), Object.freeze(new Error(text)), text];
    const error = new Error(text, { cause: new AggregateError(causes, text) });
    Object.assign(error, { actual: { [secret]: [text] }, expected: new Map([['a', text]]) });
    inner.cause = error;

    expect(safeError(error)).to.equal(error);
    const printed = inspect(error, { depth: 10 });
    expect(printed).to.include('[redacted]').and.not.include(secret).and.not.include('\u001b');
    expect(error.cause.errors[1].message).to.equal('[redacted]');
  });

  it('keeps its frames, and the values that hold no secret', () => {
    rememberSecret('masking.test');
    const actual = new URL('http://localhost');
    const error = safeError(Object.assign(new Error(`no ${secret}`), { actual }));
    expect(error.stack).to.match(/^Error: no \[redacted\]\n +at .*masking\.test\.js:\d+/);
    expect(error.actual).to.equal(actual);
  });

  it('is masked when it escapes and Node prints it', async () => {
    const script = `import { rememberSecret } from '#framework/text/index';
      rememberSecret(process.env.WORD);
      await Promise.reject(new Error('outer', { cause: new Error(process.env.WORD) }));`;
    const options = { env: { WORD: secret }, cwd: import.meta.dirname, reject: false };
    const { stderr, exitCode } = await execa(process.execPath, ['--input-type=module', '-e', script], options);
    expect(stderr).to.include('Error: [redacted]').and.not.include(secret);
    expect(exitCode).to.equal(1);
  });
});
