import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { create } from 'tar';
import { download, releaseOf } from '#framework/host/tools/downloads';
import { newerKind } from '#framework/host/versions';

describe('tool downloads', () => {
  let folder, server, body, target;
  const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
  const release = (more) => ({ name: 'helm', url: `http://127.0.0.1:${server.address().port}/`, ...more });
  const refusal = (more) => download(release(more), target).catch((error) => error);

  beforeEach(async () => {
    folder = mkdtempSync(join(tmpdir(), 'downloads-'));
    target = join(folder, 'cache', 'helm');
    server = createServer((_, response) => response.writeHead(body ? 200 : 404).end(body)).listen(0, '127.0.0.1');
    await once(server, 'listening');
  });
  afterEach(() => {
    server.close();
    rmSync(folder, { recursive: true });
  });

  it('has a checksum of its own for each tool on Linux and macOS, x86-64 and Arm', () => {
    const sums = [['kind'], ['kind', newerKind], ['kubectl'], ['helm']].flatMap(([name, version]) =>
      ['linux', 'darwin'].flatMap((os) => ['x64', 'arm64'].map((arch) => releaseOf(name, os, arch, version).sha256)),
    );
    expect(new Set(sums.filter((sum) => /^[\da-f]{64}$/.test(sum))).size).to.equal(16);
    expect(() => releaseOf('kind', 'linux', 's390x')).to.throw(/put kind on PATH/);
  });

  it("names each publisher's file", () => {
    expect(releaseOf('kind', 'darwin', 'arm64').url).to.match(/\/releases\/download\/v0\.31\.0\/kind-darwin-arm64$/);
    expect(releaseOf('kubectl', 'linux', 'x64').url).to.match(/\/release\/v1\.34\.3\/bin\/linux\/amd64\/kubectl$/);
    expect(releaseOf('helm', 'linux', 'x64').member).to.equal('linux-amd64/helm');
  });

  it('installs a program', async () => {
    body = 'program';
    await download(release({ sha256: sha256(body) }), target);
    expect(readFileSync(target, 'utf8')).to.equal(body);
    expect(statSync(target).mode & 0o777).to.equal(0o755);
  });

  it('takes a program out of an archive', async () => {
    mkdirSync(join(folder, 'linux-amd64'));
    writeFileSync(join(folder, 'linux-amd64/helm'), 'packed');
    body = await create({ gzip: true, cwd: folder }, ['linux-amd64']).concat();
    await download(release({ sha256: sha256(body), member: 'linux-amd64/helm' }), target);
    expect(readFileSync(target, 'utf8')).to.equal('packed');
  });

  it('keeps nothing of a download that is wrong or missing', async () => {
    body = 'something else';
    expect((await refusal({ sha256: sha256('program') })).message).to.include('not the pinned');
    body = undefined;
    expect((await refusal({ sha256: sha256('') })).message).to.include('404');
    expect(readdirSync(join(folder, 'cache'))).to.deep.equal([]);
  });
});
