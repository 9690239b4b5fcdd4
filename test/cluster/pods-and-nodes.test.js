import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { linkSync, readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { fixtureContainer, podIPsFor, retry, waitUntil, waitUntilPodsAreReady } from 'kubeproof';
import { useNamespace } from 'kubeproof/mocha';
import { kubectlForStdin } from '#framework/cluster/namespace';
import { exec, podTarget } from '#framework/pods/index';
import { configMap, deployment } from '../support/plain-objects.js';
import { rejectionOf } from '../support/rejection.js';
import { useFolders } from '../support/temporary-folder.js';

const SIDECAR = `
  const [marker, fs] = ['/state/ran', require('fs')];
  if (!fs.existsSync(marker)) { fs.writeFileSync(marker, ''); console.log('first run'); process.exit(1); }
  require('http').createServer((request, response) => {
    console.log('asked for', request.url);
    response.end(request.url === '/big' ? Buffer.alloc(8e6, 'x') : 'orders_total{shop="a"} 3\\n');
  }).listen(9090, () => console.log('second run'));`;

const urlOf = (ip, port) => `http://${ip.includes(':') ? `[${ip}]` : ip}:${port}`;
const familyOf = (ip) => (ip.includes(':') ? 'IPv6' : 'IPv4');

describe('going into pods and nodes', () => {
  const t = useNamespace({ scope: 'suite' });
  const folderWith = useFolders();
  let image;

  before(async () => {
    image = await t.cluster.fixtureImage();
    const volumeMounts = [
      { name: 'state', mountPath: '/state' },
      { name: 'settings', mountPath: '/settings' },
    ];
    const sidecar = { name: 'sidecar', image, command: ['node', '-e', SIDECAR], volumeMounts };
    const volumes = [
      { name: 'state', emptyDir: {} },
      { name: 'settings', configMap: { name: 'settings' } },
    ];
    const web = fixtureContainer(image, { ports: [{ name: 'http', containerPort: 8080 }] });
    await t.ns.apply([
      {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'box' },
        spec: { containers: [fixtureContainer(image), sidecar], volumes },
      },
      configMap('settings', { colour: 'red' }),
      deployment('web', 2, { containers: [web] }),
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'web' },
        spec: { selector: { app: 'web' }, ports: [{ port: 80, targetPort: 'http' }] },
      },
    ]);
    await Promise.all([t.ns.probe(), t.ns.waitForLog('box', 'second run', { container: 'sidecar' })]);
    await waitUntilPodsAreReady(t.ns.pods(), { count: 4 });
  });

  it('gives every IP of every ready pod, by pod name', async () => {
    const ips = (await t.ns.pods('app=web').list()).map(({ status }) => status.podIPs.map(({ ip }) => ip));
    expect(await podIPsFor(t.cluster, t.ns.name, 'app=web')).to.deep.equal(ips.flat());
    expect(ips[0].map(familyOf)).to.deep.equal(t.cluster.ipFamilies);
  });

  it('passes arguments untouched, and returns both streams and the exit code', async () => {
    const argv = ['sh', '-c', 'printf "[%s]" "$@"; echo oops >&2; exit 3', 'sh', '$HOME; a+b &c', '', 'é\n'];
    expect(await t.ns.exec('box', argv)).to.deep.equal({
      stdout: '[$HOME; a+b &c][][é\n]',
      stderr: 'oops\n',
      exitCode: 3,
    });
  });

  it('sends stdin to its end', async () => {
    const stdin = randomBytes(3_000_000);
    expect((await t.ns.exec('box', ['sha256sum'], { stdin })).stdout).to.include(
      createHash('sha256').update(stdin).digest('hex'),
    );
    expect(await t.ns.exec('box', ['cat'], { stdin: '' })).to.include({ stdout: '', exitCode: 0 });
  });

  it('sends stdin through kubectl, as it must before Kubernetes 1.30', async () => {
    const { client, kubeconfigPath, provider } = t.cluster;
    const state = { version: '1.29.4', admin: client, kubeconfigPath, tool: (name) => provider.tool(name) };
    const target = { ...podTarget(client, t.ns.name, 'box'), kubectl: kubectlForStdin({ state }) };
    expect(await exec(target, ['sh', '-c', 'cat; exit 4'], { stdin: 'hi' })).to.deep.equal({
      stdout: 'hi',
      stderr: '',
      exitCode: 4,
    });
  });

  it('says why a command cannot run', async () => {
    expect(await rejectionOf(t.ns.exec('nobody', ['ls']))).to.include({ name: 'ApiError', code: 404 });
    expect((await rejectionOf(t.ns.exec('box', ['ls'], { container: 'nope' }))).message).to.match(
      /container nope is not valid/,
    );
    expect((await rejectionOf(t.ns.exec('box', ['no-such-program']))).message).to.match(/no-such-program.*not found/);
    expect((await rejectionOf(t.ns.exec('box', 'ls -l'))).message).to.match(/list of strings/);
  });

  it('reads, follows and waits for logs', async () => {
    const container = 'sidecar';
    expect(await t.ns.logs('box', { container, previous: true })).to.equal('first run\n');
    const lines = [];
    for await (const line of t.ns.followLogs('box', { container })) {
      if (lines.push(line) === 2) break;
      await t.ns.callPod('box', 9090, '/later?a=1');
    }
    expect(lines).to.deep.equal(['second run', 'asked for /later?a=1']);
    const missed = await rejectionOf(t.ns.waitForLog('box', /never/, { container, timeout: 1_000 }));
    expect(missed.message).to.match(/\/never\/ in the log of pod box timed out[^]*second run/);
  });

  it('copies files and folders in and out', async () => {
    const [bytes, longName] = [randomBytes(200_000), `${'é'.repeat(90)} $(x).txt`];
    const source = folderWith({ '-r/data.bin': bytes, [longName]: 'text' });
    linkSync(join(source, longName), join(source, 'linked'));
    const target = folderWith();
    await t.ns.copyTo('box', source, '/tmp/new/--my copy');
    await t.ns.copyTo('box', join(source, 'linked'), '/tmp/new/--my copy/renamed');
    await t.ns.copyFrom('box', '/tmp/new/--my copy', join(target, 'back'));
    await t.ns.copyFrom('box', '/settings/colour', join(target, 'colour.txt'), { container: 'sidecar' });

    expect(readFileSync(join(target, 'back/-r/data.bin')).equals(bytes)).to.equal(true);
    for (const name of [longName, 'linked', 'renamed'])
      expect(readFileSync(join(target, 'back', name), 'utf8')).to.equal('text');
    expect(readFileSync(join(target, 'colour.txt'), 'utf8')).to.equal('red');
    expect((await rejectionOf(t.ns.copyFrom('box', '/nope', join(target, 'nope')))).message).to.match(/No such file/);
    expect(readdirSync(target)).to.deep.equal(['back', 'colour.txt']);
  });

  it('ends a forwarded connection when either side does, and serves the next', async () => {
    const forward = await t.ns.portForward('box', 9090);
    const dropped = connect(forward.port, '127.0.0.1');
    dropped.write('GET /big HTTP/1.0\r\n\r\n');
    await once(dropped, 'data');
    dropped.destroy();

    const socket = connect(forward.port, '127.0.0.1');
    socket.write('GET /big HTTP/1.0\r\n\r\n');
    expect((await text(socket)).split('\r\n\r\n')[1].length).to.equal(8e6);
    await forward.close();
    expect(await rejectionOf(once(connect(forward.port, '127.0.0.1'), 'connect'))).to.include({ code: 'ECONNREFUSED' });
  });

  it('refuses a forward at once to a user who may read pods but not forward', async () => {
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' };
    const subjects = [{ kind: 'Group', name: 'viewers' }];
    await t.ns.apply({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: { name: 'view' },
      roleRef,
      subjects,
    });
    const viewer = t.cluster.as({ user: 'viewer', groups: ['viewers'] }).namespace(t.ns.name);
    expect((await rejectionOf(viewer.portForward('box', 9090))).message).to.match(
      /"viewer" cannot .*pods\/portforward/,
    );
  });

  it('counts the traffic that is answered and the traffic that is not', async () => {
    const [ip] = await podIPsFor(t.cluster, t.ns.name, 'app=web');
    const [good, bad] = await Promise.all([t.ns.traffic('http://web'), t.ns.traffic(urlOf(ip, 1))]);
    const [answered, refused] = [await good.stop(), await bad.stop()];
    expect(answered).to.include({ failed: 0 });
    expect(Object.keys(answered.answeredBy)).to.have.length(2);
    expect(refused.failures).to.have.length(refused.sent);
    expect([answered.failedBy, refused.failedBy]).to.eql([{}, { refused: refused.sent }]);
    expect(refused.failures[0].time).to.be.closeTo(Date.now(), 10_000);
  });

  it('tells an open port from a closed one, and from a name that does not exist', async () => {
    const [[ip], probe] = await Promise.all([podIPsFor(t.cluster, t.ns.name, 'app=web'), t.ns.probe()]);
    expect([await probe.connect(ip, 8079), await probe.connect(ip, 1)]).to.eql(['open', 'refused']);
    // An HTTP server waits for its client to speak.
    const [silent] = await probe.call([urlOf(ip, 8079).replace('http', 'tcp')], { timeout: 1_000 });
    expect(silent.cause).to.equal('silent');
    expect((await rejectionOf(probe.connect(`absent.${t.ns.name}.svc.cluster.local.`, 80))).message).to.include(
      'ENOTFOUND',
    );
  });

  it('reaches one pod of a Deployment by every way, and only the new revision after an update', async () => {
    const hostname = async (source) => (await t.ns.exec(source, ['sh', '-c', 'echo $POD_NAME $EDITION'])).stdout.trim();
    const first = await hostname('deployment/web');
    expect([await hostname(t.ns.pods('app=web')), await hostname('service/web')]).to.deep.equal([first, first]);
    const folder = folderWith({ sent: 'hello' });
    await t.ns.copyTo('deploy/web', join(folder, 'sent'), '/tmp/');
    await t.ns.copyFrom(t.ns.get('Deployment', 'web'), '/tmp/sent', join(folder, 'back'));
    expect(readFileSync(join(folder, 'back'), 'utf8')).to.equal('hello');
    const { port } = await t.ns.portForward('deploy/web', 'http');
    expect(await (await fetch(`http://127.0.0.1:${port}`)).json()).to.include({ pod: first });

    const edition = (value) => ({ ...fixtureContainer(image), env: [{ name: 'EDITION', value }] });
    await t.ns.apply(deployment('news', 1, { containers: [edition('old')] }));
    expect(await hostname('deploy/news')).to.equal('old');
    await t.ns.apply(deployment('news', 1, { containers: [edition('new')] }));
    expect(await hostname('deploy/news')).to.equal('new');
  });

  it('waits for a line of a Job that has just been made, and reads its log once it has finished', async () => {
    const containers = [{ name: 'main', image, command: ['echo', 'migrated'] }];
    const spec = { template: { spec: { restartPolicy: 'Never', containers } } };
    const [job] = await t.ns.create({ apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'migrate' }, spec });
    expect(await t.ns.waitForLog('job/migrate', /^mig/)).to.equal('migrated');
    expect((await rejectionOf(t.ns.waitForLog(job, 'rolled back'))).message).to.match(/cannot log[^]*migrated/);
    expect(await t.ns.logs('job/migrate')).to.equal('migrated\n');
  });

  it('forwards to a Service after the pod that answered has gone', async () => {
    const forward = await t.ns.portForward('service/web', 80);
    const ask = async () => {
      const socket = connect(forward.port, '127.0.0.1');
      socket.write('GET / HTTP/1.0\r\n\r\n');
      return JSON.parse((await text(socket)).split('\r\n\r\n')[1]).pod;
    };
    const first = await ask();
    await t.ns.fetch({ apiVersion: 'v1', kind: 'Pod', name: first }).delete();
    expect(await ask())
      .to.match(/^web-/)
      .and.not.to.equal(first);
    expect((await rejectionOf(t.ns.portForward('service/web', 8080))).message).to.match(/no TCP port 8080; it has 80/);
  });

  it('resolves names from the probe, and controls a fixture pod', async () => {
    const { clusterIP } = (await t.ns.fetch({ apiVersion: 'v1', kind: 'Service', name: 'web' }).get()).spec;
    const probe = await t.ns.probe();
    const { answers } = await probe.resolve(
      `web.${t.ns.name}.svc.cluster.local`,
      clusterIP.includes(':') ? 'AAAA' : 'A',
    );
    expect(answers).to.deep.equal([clusterIP]);
    await t.ns.fixture('box').setReady(false);
    expect(await t.ns.fixture('box').info()).to.include({ pod: 'box', ready: false });
    await waitUntil(
      t.ns.fetch({ apiVersion: 'v1', kind: 'Pod', name: 'box' }),
      ([pod]) => !pod.status.containerStatuses[0].ready,
    );
  });

  it('reads the metrics of a pod and of each component', async () => {
    expect((await t.ns.metrics('box', 9090)).sum('orders_total', { shop: 'a' })).to.equal(3);
    const telling = [
      ['kube-apiserver', 'apiserver_request_total'],
      ['kube-controller-manager', 'endpoint_slice_controller_changes'],
      ['kube-scheduler', 'scheduler_schedule_attempts_total'],
      [{ kubelet: t.cluster.nodeNames[0] }, 'kubelet_running_pods'],
    ];
    for (const [component, name] of telling)
      expect((await t.cluster.metrics(component)).sum(name), name).to.be.above(0);
  });

  it('runs a command on a node', async () => {
    const [node] = t.cluster.nodeNames;
    const result = await t.cluster.execOnNode(node, ['sh', '-c', 'cat - /proc/sys/kernel/hostname; exit 5'], {
      stdin: 'on ',
    });
    expect(result).to.include({ stdout: `on ${node}\n`, exitCode: 5 });
  });

  it('attaches a container that pods can reach', async () => {
    const { GenericContainer } = await import('testcontainers');
    const server = "require('http').createServer((_, response) => response.end('outside')).listen(8080)";
    const container = new GenericContainer(process.env.KUBEPROOF_BASE_IMAGE).withCommand(['node', '-e', server]);
    const outside = await t.cluster.attach(container);
    const ip = outside.ips.find((address) => familyOf(address) === t.cluster.ipFamilies[0]);
    const probe = await t.ns.probe();
    await retry.untilSuccess(async () =>
      expect((await probe.call([urlOf(ip, 8080)]))[0]).to.include({ body: 'outside' }),
    );
  });
});
