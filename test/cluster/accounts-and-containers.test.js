import { expect } from 'chai';
import { attachToPod, containersOnNode, createServiceAccount, signalContainer, waitUntil } from 'kubeproof';
import { concurrently } from 'kubeproof/mocha';
import { createPod, GATED, startPod } from '#suites/pod-contracts/support/pods';
import { rejectionOf } from '../support/rejection.js';

const running = (...command) => ({ container: { command, stdin: true, readinessProbe: undefined } });

concurrently('accounts and containers', (scenario) => {
  scenario('a ServiceAccount has its grant at once and no more, impersonated or signed in', async ({ ns }) => {
    const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list'] }];
    const account = await createServiceAccount(ns, 'reader', { rules });

    for (const client of [account.ns.cluster.client, await account.signIn()]) {
      const list = (resource) => client.request({ path: `/api/v1/namespaces/${ns.name}/${resource}` });
      expect(await list('configmaps')).to.include({ kind: 'ConfigMapList' });
      expect((await rejectionOf(list('secrets'))).message).to.include(`"${account.user}" cannot list`);
    }
  });

  scenario('a grant of nothing, or of a missing role, is refused', async ({ ns }) => {
    expect((await rejectionOf(createServiceAccount(ns, 'a', { rules: [] }))).message).to.include('allows nothing');
    expect((await rejectionOf(createServiceAccount(ns, 'a', { clusterRole: 'veiw' }))).message).to.include('veiw');
  });

  scenario('attach gives the output, and shows it when the process ends too early', async ({ ns }) => {
    await startPod(ns, 'echo', running('sh', '-c', 'read a; echo "got $a"; read a; echo bye'));

    expect(await attachToPod(ns, 'echo', { stdin: 'héllo\n', until: /got .*\n/ })).to.equal('got héllo\n');
    const { message } = await rejectionOf(attachToPod(ns, 'echo', { stdin: 'again\n', until: 'never' }));
    expect(message).to.match(/the connection ended first\s+bye/);
  });

  scenario('a signal reaches the container that the runtime lists', async ({ ns, cluster }) => {
    const pod = await startPod(ns, 'web', { restartPolicy: 'Never' });
    const [{ containerID }] = pod.status.containerStatuses;
    expect(await containersOnNode(cluster, pod)).to.deep.equal([containerID.replace('containerd://', '')]);

    await signalContainer(cluster, pod, 'SIGTERM');

    await waitUntil(ns.get('Pod', 'web'), ([{ status }]) => status.phase === 'Succeeded');
  });

  scenario('a pod that does not run has no container to signal or list', async ({ ns, cluster }) => {
    const pod = await (await createPod(ns, 'web', GATED)).get();

    expect((await rejectionOf(signalContainer(cluster, pod, 'SIGKILL'))).message).to.include('no running container');
    expect((await rejectionOf(containersOnNode(cluster, pod))).message).to.include('is not on a node');
  });
});
