import { chmodSync, mkdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'chai';
import { basesOf } from '#framework/host/images/dockerfile';
import { buildImage, withTag } from '#framework/host/index';
import { loadImage } from '#framework/kind/index';
import { cachePath, holdLock, recordInputs } from '#framework/os/index';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

// Each image is a file with its ID. What a build makes depends on app.js alone.
const DOCKER = `#!/bin/sh
cd "$(dirname "$0")"
for last; do :; done
case "$1" in
  build)
    echo >>builds
    [ -f failure ] && exec sh failure
    cksum <"$last/app.js" | cut -d' ' -f1 >built; cp built "id-$(cat built)";;
  tag | rmi) echo $1 >>tagging;;
  save) : >"$3";;
  exec) echo 'snapshotter = "native"';;
  image)
    shift 3; found=
    for name; do
      case "$name" in *kubeproof-build*) name=built;; esac
      [ -f "$name" ] || { echo 'No such image' >&2; exit 1; }
      found="$found,{\\"Id\\":\\"id-$(cat "$name")\\",\\"RepoTags\\":[\\"web:latest\\"]}"
    done
    echo "[\${found#,}]";;
esac`;

describe('building an image', () => {
  const makeFolder = useFolders();
  let folder, bin, engine, cache;

  beforeEach(() => {
    const ignore = '*.md\nassets\n!assets/logo/*.svg\n';
    folder = makeFolder({ Dockerfile: 'FROM base\nCOPY . /', '.dockerignore': ignore, 'app.js': 'one' });
    bin = makeFolder({ docker: DOCKER, base: 'first', builds: '' });
    chmodSync(join(bin, 'docker'), 0o755);
    engine = { endpoint: bin, env: { PATH: bin + delimiter + process.env.PATH }, images: { base: () => 'ours' } };
    [cache, process.env.KUBEPROOF_CACHE] = [process.env.KUBEPROOF_CACHE ?? '', join(bin, 'cache')];
  });
  afterEach(() => (process.env.KUBEPROOF_CACHE = cache));

  function write(name, text = 'text') {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  const build = (args = {}) =>
    buildImage(engine, { folder, dockerfile: join(folder, 'Dockerfile'), name: 'web', args });
  const builds = () => readFileSync(join(bin, 'builds'), 'utf8').length;

  async function buildsAfter(change, args) {
    const before = builds();
    change();
    await build(args);
    return builds() > before;
  }

  it('spares the builder until something that it reads has changed', async () => {
    await Promise.all([build(), build()]);
    expect(builds()).to.equal(1);
    for (const change of [
      () => utimesSync(join(folder, 'app.js'), 1, 1),
      () => write('a.md'),
      () => write('assets/a.png'),
    ])
      expect(await buildsAfter(change), String(change)).to.equal(false);
    for (const change of [
      () => (write('app.js', 'two'), utimesSync(join(folder, 'app.js'), 1, 1)),
      () => chmodSync(join(folder, 'app.js'), 0o755),
      () => write('docs/a.md'),
      () => write('A.MD'),
      () => write('assets/logo/a.svg'),
      () => symlinkSync('nowhere', join(folder, 'link')),
      () => write('Dockerfile', 'FROM base\nCOPY . /app'),
      () => write('Dockerfile.dockerignore', ''),
      () => write('a.md', 'which BuildKit now sends'),
      () => writeFileSync(join(bin, 'base'), 'second'),
    ])
      expect(await buildsAfter(change), String(change)).to.equal(true);
    expect(await buildsAfter(() => {}, { VERSION: '2' })).to.equal(true);
    expect(await buildsAfter(() => {})).to.equal(false);
  });

  it("reads .dockerignore's patterns as Docker does, and leaves a malformed one to the builder", async () => {
    await buildsAfter(() => write('.dockerignore', 'c++\n(dev)\na|b\nx\\+y\n'));
    for (const name of ['c++/a', '(dev)/a', 'a|b', 'x+y'])
      expect(await buildsAfter(() => write(name)), name).to.equal(false);
    for (const name of ['dev/a', 'api.js']) expect(await buildsAfter(() => write(name)), name).to.equal(true);
    expect(await buildsAfter(() => write('.dockerignore', '[a'))).to.equal(true);
  });

  it('always asks the builder about what only that can check', async () => {
    for (const text of ['FROM elsewhere:1', 'FROM base\nADD https://example.test/a /']) {
      await buildsAfter(() => write('Dockerfile', text));
      expect(await buildsAfter(() => {}), text).to.equal(true);
    }
  });

  it("shows the builder's error, from either builder, and says what a closed engine lacks", async () => {
    const failure = async (script) => (
      writeFileSync(join(bin, 'failure'), script),
      (await rejectionOf(build())).message
    );
    const classic = 'echo "Step 2/2"; echo "a.c:1: no semicolon"; echo "returned a non-zero code: 2" >&2; exit 2';
    expect(await failure(classic)).to.match(/web could not be built:[^]*no semicolon\n.*non-zero code[^]*fix: correct/);
    write('Dockerfile', 'FROM node:22');
    const buildKit = 'seq 9000 >&2; echo "#5 ERROR: failed to solve" >&2; exit 1';
    expect(await failure(buildKit)).to.match(/failed to solve[^]*cannot pull node:22.*KUBEPROOF_BASE_IMAGE/);
  });

  it('makes a kept setup stale only if the image comes out different', async () => {
    const { inputs, stop } = recordInputs();
    await build().finally(stop);
    const [input] = inputs.values();
    write('never-copied.txt');
    expect([await input.findChange(), await input.isSameAnyway()]).to.eql(['the source of the image web', true]);
    expect(await input.findChange()).to.equal(undefined);
    write('app.js', 'two');
    expect(await input.isSameAnyway()).to.equal(false);
  });

  it('makes a kept setup stale once a loaded image is another', async () => {
    const { inputs, stop } = recordInputs();
    await loadImage({ engine, name: 'east' }, 'base', { nodes: [{ name: 'node' }] }).finally(stop);
    const [input] = inputs.values();
    expect(await input.findChange()).to.equal(undefined);
    writeFileSync(join(bin, 'base'), 'second');
    expect(await input.findChange()).to.equal('the image base');
  });

  it('loads into one cluster while another is loading, and never shares a temporary tag', async () => {
    const east = await holdLock(cachePath('locks', 'load-east'), 'exclusive');
    const done = [];
    const load = (name) =>
      loadImage({ engine, name }, 'base', { nodes: [{ name: 'node' }] }).then(() => done.push(name));
    const waiting = load('east');
    await load('west').finally(() => east.close());
    await waiting;
    expect(done).to.eql(['west', 'east']);

    writeFileSync(join(bin, 'tagging'), '');
    const useTag = () => withTag(engine, 'base', 'base:kubeproof-ab', () => {});
    await Promise.all([useTag(), useTag()]);
    expect(readFileSync(join(bin, 'tagging'), 'utf8')).to.equal('tag\nrmi\n'.repeat(2));
  });

  it('finds the images that a Dockerfile starts from', () => {
    const text = `# syntax=x\nARG TAG="22" OTHER\narg BASE=node:\${TAG}\nFROM --platform=$BUILDPLATFORM \\\n  # why\n  $BASE AS Build
      RUN --mount=type=bind,from=tools:1,target=/t make\nfrom \${OTHER:-scratch}\nCOPY --from=build /a /a\nCOPY --from=0 /b /b`;
    expect(basesOf(text, {})).to.eql({ images: ['node:22', 'tools:1'], isComplete: true });
    expect(basesOf(text, { TAG: '20', OTHER: 'slim' }).images).to.eql(['node:20', 'tools:1', 'slim']);
    expect(basesOf('ARG A=b\nFROM ${A%b}c', {}).isComplete).to.equal(false);
  });
});
