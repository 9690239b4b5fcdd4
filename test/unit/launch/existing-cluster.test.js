import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { connectCluster, SetupError } from 'kubeproof';
import { mergeClusterOptions } from '#framework/launch/config';
import { referenceIn } from '#framework/launch/images';
import { packagePath } from '#framework/os/index';
import { Refusal, useFakeCluster } from '../../support/fake-cluster.js';
import { rejectionOf } from '../../support/rejection.js';
import { useUsualHost } from '../../support/usual-host.js';

describe("a cluster that is not kind's", () => {
  const opened = [];
  afterEach(() => Promise.all(opened.splice(0).map((cluster) => cluster.close())));
  const t = useFakeCluster();
  const host = useUsualHost();

  async function connect(options) {
    opened.push(await connectCluster({ kubeconfig: t.fake.kubeconfig, context: 'fake', ...options }));
    return opened.at(-1);
  }

  const addNode = (name, architecture, operatingSystem = 'linux') =>
    t.fake.put({ kind: 'Node', metadata: { name }, status: { nodeInfo: { architecture, operatingSystem } } });

  /** Prints what `expression` gives for the command's cluster. */
  function underExec(flags, expression) {
    const program = `import { startCluster } from '${packagePath('dist/framework/index.js')}';
      const cluster = await startCluster();
      console.log(await Promise.resolve(${expression}).catch((error) => error.message));
      await cluster.close();`;
    const target = ['--kubeconfig', t.fake.kubeconfig, '--context', 'fake'];
    return host.kubeproof(['exec', ...target, ...flags, '--', 'node', '--input-type=module', '-e', program]);
  }

  it('offers only what it was given', async () => {
    const bare = await connect();
    expect(bare.offers).to.eql({ images: false, nodeShell: false, containers: false, disruption: false });
    expect((await rejectionOf(bare.namespace('default').probe())).message).to.include('--registry or --fixture-image');

    const cluster = await connect({ fixtureImage: 'registry.test/fixture:1', allowDisruption: true });
    expect(cluster.offers).to.eql({ images: true, nodeShell: false, containers: false, disruption: true });
    expect(await cluster.fixtureImage()).to.equal('registry.test/fixture:1');
    expect((await rejectionOf(cluster.loadImage('shop/web'))).message).to.include('brings only the fixture');
  });

  it('gets an image by --registry, unless no node can run it', async () => {
    host.set({ images: ['shop/web:dev'], imageId: '0123456789ab' });
    addNode('intel', 'amd64');
    const load = () => underExec(['--registry', 'registry.test/team'], "cluster.loadImage('shop/web:dev')");
    const reference = (await load()).stdout.trim();
    expect(reference).to.match(/^registry\.test\/team\/shop-web:kubeproof-/);

    addNode('intel', 'amd64', 'windows');
    addNode('graviton', 'arm64');
    expect((await load()).stdout).to.include('built for amd64, and the nodes are arm64');
    expect(host.calls('docker push').map(({ line }) => line)).to.eql([`docker push ${reference}`]);
  });

  it("gets an image by the config file's hook", async () => {
    host.set({ images: ['shop/web:dev', 'moved', 'chatty', 'broken'], imageId: '0123456789ab' });
    host.write(
      'kubeproof.config.mjs',
      `import { appendFileSync } from 'node:fs';
      export default { images: { async push(image) {
        appendFileSync('pushed', image + '\\n');
        if (image.startsWith('broken')) throw new Error('no such cluster');
        return { moved: 'there/moved:1', chatty: 'Imported 1 image' }[image.split(':')[0]];
      } } };`,
    );
    const each =
      "['shop/web:dev', 'moved', 'chatty', 'broken'].map((image) => cluster.loadImage(image).catch((error) => error.problem))";
    const { stdout } = await underExec([], `Promise.all(${each}).then(JSON.stringify)`);
    const [same, moved, chatty, broken] = JSON.parse(stdout);
    expect(same).to.match(/^shop\/web:kubeproof-/);
    expect(readFileSync(host.path('pushed'), 'utf8').split('\n')).to.include(same);
    expect(moved).to.equal('there/moved:1');
    expect(chatty).to.include("not an image's reference");
    expect(broken).to.match(/images\.push failed for broken.*no such cluster/);
  });

  it("has the fixture built for its nodes, and not for the engine's architecture", async () => {
    addNode('intel', 'amd64');
    await underExec(['--registry', 'registry.test'], 'cluster.fixtureImage()');
    expect(host.calls('docker build')[0].line).to.match(
      /--platform linux\/amd64 .* --tag kubeproof\/fixture:\w+-amd64 /,
    );
  });

  it('names images with one level below the prefix', () => {
    expect(referenceIn('r.test/team/', 'ghcr.io/a/b:1')).to.equal('r.test/team/a-b:1');
    expect(referenceIn('r.test:5000', 'web:1.2')).to.equal('r.test:5000/web:1.2');
  });

  describe('with a pull secret', () => {
    const auths = { 'registry.test': { auth: btoa('me:hunter2-hunter2') } };
    const secretWith = (contents) => ({ pullSecret: host.write('config.json', contents) });

    it('gives it to each new namespace, keeps what others added, and waits until pods get it', async () => {
      let [looks, puts] = [0, 0];
      t.fake.intercept = ({ method, path, query, body }) => {
        if (query.dryRun && ++looks % 3 === 0) body.spec.imagePullSecrets = [{ name: 'kubeproof-pull' }];
        if (method !== 'PUT' || !path.endsWith('serviceaccounts/default') || puts++ > 0) return;
        t.fake.put({ ...body, imagePullSecrets: [{ name: 'theirs' }] });
        throw new Refusal(409, 'Conflict');
      };
      const file = JSON.stringify({ auths: { ...auths, 'helped.test': {} }, credsStore: 'desktop' }, null, 2);
      const cluster = await connect(secretWith(`\uFEFF${file.replaceAll('\n', '\r\n')}`));

      const { name } = await cluster.createNamespace();
      expect(looks).to.equal(3);
      await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'applied' } });

      expect(t.fake.get('ServiceAccount', 'default', name).imagePullSecrets).to.eql([
        { name: 'theirs' },
        { name: 'kubeproof-pull' },
      ]);
      for (const namespace of [name, 'applied'])
        expect(JSON.parse(atob(t.fake.get('Secret', 'kubeproof-pull', namespace).data['.dockerconfigjson']))).to.eql({
          auths,
        });
    });

    it("lends it to a probe in somebody else's namespace, and takes it back", async () => {
      const cluster = await connect({ ...secretWith(JSON.stringify({ auths })), fixtureImage: 'fixture' });
      const ns = cluster.namespace('default');
      await rejectionOf(ns.probe({ timeout: 1_000 }));
      const [[pod], [secret]] = ['Pod', 'Secret'].map((kind) => t.fake.list(kind, 'default'));
      expect(pod.spec.imagePullSecrets).to.eql([{ name: secret.metadata.name }]);
      await ns.close();
      expect(t.fake.list('Secret')).to.eql([]);
    });

    for (const [contents, message] of [
      ['{ "auths": hunter2 }', 'is not JSON'],
      ['{ "auths": { "registry.test": {} }, "credsStore": "desktop" }', 'credential helper'],
      ['null', 'holds no login'],
    ]) {
      it(`refuses ${contents}`, async () => {
        const error = await rejectionOf(connect(secretWith(contents)));
        expect(error).to.be.instanceOf(SetupError);
        expect(error.message).to.include(message).and.not.include('hunter2');
      });
    }
  });

  it('takes flags on top of the config file, but no consent from one cluster to another', () => {
    const fromFile = { context: 'staging', registry: 'a.test', pullSecret: 'file', allowDisruption: true };
    expect(mergeClusterOptions(fromFile, { registry: 'b.test' })).to.eql({ ...fromFile, registry: 'b.test' });
    expect(mergeClusterOptions(fromFile, { context: 'staging' })).to.eql(fromFile);
    expect(mergeClusterOptions(fromFile, { context: 'live' })).to.eql({ context: 'live', registry: 'a.test' });
  });

  for (const [flags, message] of [
    [['--registry', 'https://registry.test'], 'with no scheme'],
    [['--registry', 'registry.test'], '--registry is for an existing cluster'],
  ]) {
    it(`refuses ${flags.join(' ')} before it starts anything`, async () => {
      const { exitCode, stderr } = await host.kubeproof(['exec', ...flags, '--', 'node']);
      expect([exitCode, host.calls()]).to.eql([2, []]);
      expect(stderr).to.include(message);
    });
  }
});
