import { expect } from 'chai';
import { UndoGroup } from '#framework/cleanup/cluster-state';
import { RestoringFetch } from '#framework/cleanup/restoring-fetch';
import { currentScope } from '#framework/scope/index';
import { reply, useScriptedApi } from '../../support/scripted-api.js';
import { useFolders } from '../../support/temporary-folder.js';

describe('taking a patch back', () => {
  const t = useScriptedApi();
  const folderWith = useFolders();

  it('leaves what a controller wrote straight after the patch', async () => {
    const metadata = { name: 'web', uid: 'web', namespace: 'test', labels: {} };
    let stored = { apiVersion: 'v1', kind: 'Pod', metadata };
    const patches = [];
    t.api.put('web');
    t.api.intercept = ({ type, request, response }) => {
      if (!type.endsWith('/pods/web')) return false;
      if (request.method === 'GET') return reply(response, 200, stored) ?? true;
      request.on('data', (body) => {
        patches.push(JSON.parse(body));
        const patched = { ...stored, metadata: { ...metadata, labels: { ours: 'yes' } } };
        stored = { ...patched, metadata: { ...patched.metadata, finalizers: ['example.test/theirs'] } };
        reply(response, 200, patched);
      });
      return true;
    };
    const { client } = t.api;
    const state = { admin: client, stateDir: folderWith(), made: new Map(), deleting: new Set() };
    const pod = new RestoringFetch({ state, client, undos: new UndoGroup('test') }, t.api.pods(undefined, 'web').query);
    const scope = currentScope().child('test');
    await scope.run(() => pod.patch({ metadata: { labels: { ours: 'yes' } } }));
    await scope.close();
    expect(patches[1]).to.deep.equal({ metadata: { labels: { ours: null } } });
  });
});
