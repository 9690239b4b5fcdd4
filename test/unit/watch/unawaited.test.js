import { CoreV1Api } from '@kubernetes/client-node';
import { expect } from 'chai';
import { Attempt } from '#framework/harness/index';
import { runScope } from '#framework/scope/index';
import { useFolders } from '../../support/temporary-folder.js';
import { useScriptedApi } from '../../support/scripted-api.js';

describe('a call that is still running when its test ends', () => {
  const t = useScriptedApi();
  const path = '/api/v1/namespaces/test/pods';
  const newFolder = useFolders();
  const usualArtifacts = process.env.KUBEPROOF_ARTIFACTS ?? '';
  before(() => (process.env.KUBEPROOF_ARTIFACTS = newFolder()));
  after(() => (process.env.KUBEPROOF_ARTIFACTS = usualArtifacts));

  /** Ends the test at once, or when the server has the request. The server never answers it. */
  async function verdictOn(call, { sent }) {
    await t.api.pods().list();
    const arrived = new Promise((resolve) => (t.api.intercept = () => (resolve(), true)));
    const scope = runScope().child('the test');
    const attempt = new Attempt(scope, ['the test'], []);
    scope.run(() => void call());
    if (sent) await arrived;
    return attempt.end(await attempt.judge());
  }

  const calls = {
    'a read': () => t.api.pods().get(),
    'a write': () => t.api.pods().delete(),
    'a raw request': () => t.api.client.request({ path }),
    "a typed client's call": () => t.api.client.typed(CoreV1Api).listNamespacedPod({ namespace: 'test' }),
  };
  for (const [what, call] of Object.entries(calls)) {
    it(`fails the test, and is named, if it is ${what}`, async () => {
      expect((await verdictOn(call, { sent: true })).message).to.include(`GET ${path}`);
    });

    it(`fails the test if it is ${what} that had not been sent`, async () => {
      expect(await verdictOn(call, { sent: false })).to.include({ name: 'ForgottenAwaitError' });
    });
  }

  it('does not fail it if it is background work that catches its own end', async () => {
    const poll = () =>
      t.api
        .pods()
        .list()
        .catch(() => undefined);
    expect(await verdictOn(poll, { sent: true })).to.equal(undefined);
  });
});
