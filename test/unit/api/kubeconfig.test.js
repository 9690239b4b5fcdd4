import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import { SetupError } from 'kubeproof';
import { readKubeconfig } from '#framework/api/index';

const configText = (context, port) => `
current-context: ${context}
contexts: [{name: ${context}, context: {cluster: shared, user: me}}]
clusters: [{name: shared, cluster: {server: "https://127.0.0.1:${port}", certificate-authority: ca.crt}}]
users: [{name: me, user: {token: token-of-${context}}}]
`;

describe('reading a kubeconfig', () => {
  let folder;
  beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'kubeconfig-'))));
  afterEach(() => rmSync(folder, { recursive: true }));
  const file = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));

  it('lets the first of several files win, and skips missing and empty ones', () => {
    const files = [
      join(folder, 'none'),
      file('empty', '# nothing\n'),
      file('a', configText('a', 1)),
      file('b', configText('b', 2)),
    ];
    const kubeconfig = files.join(delimiter);
    expect(readKubeconfig({ kubeconfig }).context).to.equal('a');
    expect(readKubeconfig({ kubeconfig, context: 'b' }).cluster).to.include({
      server: 'https://127.0.0.1:1',
      'certificate-authority': join(folder, 'ca.crt'),
    });
  });

  it('reads one that PowerShell saved', () => {
    const kubeconfig = file('a', Buffer.from(`\ufeff${configText('a', 1).replaceAll('\n', '\r\n')}`, 'utf16le'));
    expect(readKubeconfig({ kubeconfig }).user.token).to.equal('token-of-a');
  });

  it('never falls back to localhost', () => {
    expect(() => readKubeconfig({ kubeconfig: join(folder, 'none') })).to.throw(SetupError, /does not exist/);
    expect(() => readKubeconfig({ kubeconfig: file('empty', '') })).to.throw(SetupError, /no current context/);
  });

  it('lists the contexts when the named one is missing', () => {
    expect(() => readKubeconfig({ kubeconfig: file('a', configText('a', 1)), context: 'x' })).to.throw(
      /name one of: a/,
    );
  });

  const withEntries = (cluster, user) =>
    file(
      'a',
      JSON.stringify({
        'current-context': 'a',
        contexts: [
          { name: 'a', context: { cluster: 'a', user: 'a', namespace: 'shop' } },
          { name: 'b', context: { cluster: 'b' } },
        ],
        clusters: [
          { name: 'a', cluster: { server: 'https://127.0.0.1:1', ...cluster } },
          { name: 'b', cluster: { server: 7 } },
        ],
        users: [
          { name: 'a', user },
          { name: 'b', user: { token: 'of-another-cluster' } },
        ],
      }),
    );
  const exec = { apiVersion: 'client.authentication.k8s.io/v1beta1', command: 'login' };

  it("makes a copy with all of one context's fields, which works from another folder", () => {
    const cluster = { 'disable-compression': true, extensions: [{ name: 'e', extension: { a: 1 } }] };
    const user = { as: 'ann', 'as-uid': '7', 'as-groups': ['a'], 'as-user-extra': { k: ['v'] }, later: 'field' };
    const kubeconfig = withEntries(cluster, {
      ...user,
      tokenFile: 'token',
      exec: { ...exec, command: './login', env: null },
    });
    const { clusters, users, contexts } = readKubeconfig({ kubeconfig }).alone;
    expect(clusters).to.eql([{ name: 'a', cluster: { server: 'https://127.0.0.1:1', ...cluster } }]);
    expect(contexts.map(({ context }) => context.namespace)).to.eql(['shop']);
    const paths = { tokenFile: join(folder, 'token'), exec: { ...exec, command: join(folder, 'login') } };
    expect(users).to.eql([{ name: 'a', user: { ...user, ...paths } }]);
  });

  for (const [cluster, user, cause] of [
    [{ 'certificate-authority': 'a', 'certificate-authority-data': 'b' }, {}, 'both certificate-authority and'],
    [{ 'certificate-authority': 'a', 'insecure-skip-tls-verify': true }, {}, 'and insecure-skip-tls-verify'],
    [{ 'insecure-skip-tls-verify': 'false' }, {}, 'insecure-skip-tls-verify is neither true nor false'],
    [{}, { 'client-certificate': 'a' }, 'no client-key'],
    [{}, { token: 'a', username: 'b' }, 'both a token and a username'],
    [{}, { password: 12345678 }, /user\.password is not a string\n/],
    [{}, { 'as-groups': ['a'] }, 'without as'],
    [{}, { 'token-file': 'a' }, 'spelt tokenFile'],
    [{}, { 'auth-provider': { name: 'gcp' } }, 'auth-provider "gcp"'],
    [{}, { exec: { ...exec, apiVersion: 'client.authentication.k8s.io/v1alpha1' } }, 'exec.apiVersion must be one of'],
    [{}, { exec: { ...exec, apiVersion: 'client.authentication.k8s.io/v1' } }, 'no exec.interactiveMode'],
  ]) {
    it(`refuses ${JSON.stringify({ ...cluster, ...user })}`, () => {
      expect(() => readKubeconfig({ kubeconfig: withEntries(cluster, user) })).to.throw(SetupError, cause);
    });
  }

  it('refuses a user that is not there, who would be anonymous', () => {
    const kubeconfig = file('a', configText('a', 1).replace('user: me', 'user: you'));
    expect(() => readKubeconfig({ kubeconfig })).to.throw(SetupError, 'the user "you"');
  });

  it('does not quote a broken file, which holds credentials', () => {
    const load = () => readKubeconfig({ kubeconfig: file('bad', 'token: hunter22\n  bad: [') });
    expect(load).to.throw(SetupError, /cannot be read/);
    expect(load).not.to.throw(/hunter22/);
  });
});
