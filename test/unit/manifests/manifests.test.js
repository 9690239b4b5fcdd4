import { chmodSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import fc from 'fast-check';
import { stringify } from 'yaml';
import {
  fromJson,
  inDependencyOrder,
  manifestsFrom,
  parseManifests,
  readManifests,
  replaceImages,
  toJson,
} from '#framework/manifests/index';
import { documentWith, rareSamples, samples } from '../../support/manifest-samples.js';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

const configMap = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
const yamlOf = (name) => stringify(configMap(name));
const parse = (text) => parseManifests(text, 'app.yaml');
const namesOf = (manifests) => manifests.map(({ object }) => object.metadata.name);
const valueOf = async (text) => (await parse(documentWith(text)))[0].object.value;
const messageOf = async (promise) => (await rejectionOf(promise)).message;

describe('parsing manifests', () => {
  for (const [text, value] of samples) {
    it(`reads ${JSON.stringify(text.trim())} as kubectl does`, async () =>
      expect(await valueOf(text)).to.deep.equal(value));
  }

  it('refuses by line what is too rare to read without kubectl', async () => {
    for (const [text] of rareSamples) expect(await messageOf(valueOf(text)), text).to.match(/^app\.yaml:\d+: /);
  });

  it('takes a comment tight against ---, and CR CR LF for one line end', async () => {
    const text = `${yamlOf('b')}---# second\n${documentWith(' |\n  a\n  b')}`.replaceAll('\n', '\r\r\n');
    const [, second] = await parse(text);
    expect([second.origin, second.object.value]).to.deep.equal(['app.yaml:6', 'a\nb\n']);
  });

  it('skips empty and comment-only documents, and knows the line of each object', async () => {
    const manifests = await parse(`---\n# licence\n---\n${yamlOf('a')}---\n\n--- # next\n${yamlOf('b')}---\n`);
    expect(manifests.map(({ origin }) => origin)).to.deep.equal(['app.yaml:4', 'app.yaml:11']);
  });

  it('unpacks Lists, also typed and empty ones', async () => {
    const typed = { apiVersion: 'v1', kind: 'SecretList', items: [{ metadata: { name: 'b' } }] };
    const empty = { apiVersion: 'v1', kind: 'List', items: null };
    const manifests = await parse(stringify({ apiVersion: 'v1', kind: 'List', items: [configMap('a'), typed, empty] }));
    expect(manifests.map(({ object, origin }) => `${object.kind} ${origin}`)).to.deep.equal([
      'ConfigMap app.yaml:4',
      'Secret app.yaml:11',
    ]);
  });

  it('leaves alone a custom kind whose name ends in List', async () => {
    expect(await parse(stringify({ ...configMap('a'), kind: 'AllowList', spec: {} }))).to.have.length(1);
  });

  it('reads JSON objects that follow each other', async () => {
    const manifests = await parse(['a', 'b}'].map((name) => JSON.stringify(configMap(name), null, '\t')).join('\n'));
    expect(namesOf(manifests)).to.deep.equal(['a', 'b}']);
    expect(manifests[1].origin).to.equal('app.yaml:8');
  });

  it('gives back any JSON value unchanged', async () => {
    const roundTrip = fc.asyncProperty(fc.jsonValue({ maxDepth: 4, stringUnit: 'grapheme' }), async (value) => {
      const text = JSON.stringify({ ...configMap('a'), value });
      expect(JSON.parse(toJson((await parse(text))[0].object))).to.deep.equal(JSON.parse(text));
    });
    await fc.assert(roundTrip, { seed: 3, numRuns: 300 });
  });

  it('carries a 64-bit integer through JSON, but not digits inside a string', async () => {
    const text = '{"a":[9007199254740993,-9007199254740993,1.5],"b":"\\" 9007199254740993"}';
    expect(fromJson(text).a[0]).to.equal(9007199254740993n);
    expect(toJson(fromJson(text))).to.equal(text);
  });

  const mistakes = {
    'bad indentation': [`${yamlOf('a')}---\n${yamlOf('b')} data: {}\n`, /app\.yaml:10: invalid YAML/],
    'a tab': [`${yamlOf('a')}data:\n\ta: b\n`, /app\.yaml:6: .*\n.*indent with spaces/],
    'no kind': [`${yamlOf('a')}---\napiVersion: v1\nmetadata: {name: b}\n`, /app\.yaml:6: b has no kind/],
    'no name': ['apiVersion: v1\nkind: Pod\n', /app\.yaml:1: Pod has no metadata\.name/],
    'a name that is a boolean': [
      'apiVersion: v1\nkind: Pod\nmetadata: {name: no}\n',
      /name of Pod is read as a boolean\n.*quotes/,
    ],
    'a path for text': ['deploy/app.yaml', /found the string deploy\/app\.yaml\n.*applyFile/],
    'a template': [documentWith(' {{ .Values.x }}'), /app\.yaml:5: .*\n.*template/],
    'an alias to another document': [
      `${documentWith(' &a 1')}---\n${documentWith(' *a')}`,
      /app\.yaml:11: the alias \*a has no anchor/,
    ],
    'an alias in its own anchor': [documentWith(' &a [*a]'), /app\.yaml:5: .*limit of 200/],
    infinity: [documentWith(' .inf'), /app\.yaml:5: \.inf may be a number or text/],
    'an unclosed quote': [documentWith(' "a'), /app\.yaml:\d: invalid YAML: Missing closing/],
    'deep nesting': [documentWith(` ${'['.repeat(20_000)}${']'.repeat(20_000)}`), /app\.yaml:5: .*limit of 200/],
    'deep block nesting': [documentWith(`\n${'- '.repeat(2_000_000)}a`), /app\.yaml:6: .*limit of 200/],
    'labels that are a list': [
      `${yamlOf('a')}  labels: [app=web]\n`,
      /app\.yaml:1: metadata\.labels of ConfigMap a is not a mapping/,
    ],
  };
  for (const [title, [text, message]] of Object.entries(mistakes)) {
    it(`names the place of ${title}`, async () => {
      const error = await rejectionOf(parse(text));
      expect(error.message).to.match(message);
      expect(error.name).to.equal('SetupError');
    });
  }

  it('refuses aliases that multiply, in count or in size', async () => {
    const levels = Array.from({ length: 12 }, (_, n) => `\n- &a${n + 1} [${Array(10).fill(`*a${n}`)}]`);
    expect(await messageOf(valueOf(`\n- &a0 x${levels.join('')}`))).to.match(
      /app\.yaml:\d+: aliases expand beyond the limit/,
    );
    expect(await messageOf(valueOf(` [&a ${'x'.repeat(100_000)}, ${Array(200).fill('*a')}]`))).to.match(
      /aliases expand beyond/,
    );
  });

  it('accepts an anchor that is merely used often', async () => {
    expect(await valueOf(` [&a {b: 1}, ${Array(2_000).fill('*a')}]`)).to.have.length(2_001);
  });

  it("translates client-node's _from, which the server would not know", async () => {
    const policy = { ...configMap('a'), kind: 'NetworkPolicy', spec: { ingress: [{ _from: [{ podSelector: {} }] }] } };
    const [ours, theirs] = await manifestsFrom([
      { ...policy, apiVersion: 'networking.k8s.io/v1' },
      { ...policy, apiVersion: 'example.test/v1' },
    ]);
    expect(ours.object.spec.ingress).to.deep.equal([{ from: [{ podSelector: {} }] }]);
    expect(theirs.object.spec).to.deep.equal(policy.spec);
  });

  it('refuses input with no objects', async () => {
    expect(await messageOf(manifestsFrom('# nothing\n'))).to.match(/holds no Kubernetes objects/);
  });
});

describe('a document that is in doubt', () => {
  const folderWith = useFolders();
  const withKubectl = (text, script) => {
    const path = join(folderWith({ kubectl: `#!/bin/sh\ncat >/dev/null\n${script}` }), 'kubectl');
    chmodSync(path, 0o755);
    return parseManifests(text, 'app.yaml', { kubectl: async () => path });
  };
  const answer = `echo '${JSON.stringify(configMap('from-kubectl'))}'`;
  const text = `${yamlOf('a')}---\n${documentWith(' 0x1F')}`;

  it('is read by kubectl, and keeps its place', async () => {
    const manifests = await withKubectl(`${text}---\n${yamlOf('c')}`, answer);
    expect(namesOf(manifests)).to.deep.equal(['a', 'from-kubectl', 'c']);
    expect(manifests.map(({ origin }) => origin)).to.deep.equal(['app.yaml:1', 'app.yaml:6', 'app.yaml:12']);
  });

  it('is refused by line if kubectl refuses it or is absent', async () => {
    const refusal = withKubectl(text, 'echo "error: yaml: line 2: no such thing" >&2; exit 1');
    expect(await messageOf(refusal)).to.match(/^app\.yaml:10: .*kubectl refuses the document too: no such thing/);
    const absent = parseManifests(text, 'app.yaml', { kubectl: async () => join(folderWith({}), 'kubectl') });
    expect(await messageOf(absent)).to.match(/^app\.yaml:10: .*kubectl was not found\)\n.*quotes/);
  });

  it('does not reach kubectl past a limit, or with keys that kubectl would drop', async () => {
    const bomb = documentWith(` [0x1F, &a ${'x'.repeat(100_000)}, ${Array(200).fill('*a')}]`);
    expect(await messageOf(withKubectl(bomb, answer))).to.match(/aliases expand beyond/);
    const outdented = `${yamlOf('a').replace(/^(?=.)/gm, '  ')}data: {a: b}\n`;
    expect(await messageOf(withKubectl(outdented, answer))).to.match(/^app\.yaml:5: invalid YAML/);
  });
});

describe('reading manifests', () => {
  const folderWith = useFolders();
  const read = (path, options) => readManifests(path, options ?? {});

  it('gives the same objects however the file was saved', async () => {
    const text = documentWith(' |\n  grüß\n  dich');
    const windows = `\ufeff${text.replaceAll('\n', '\r\n')}`;
    const utf16 = Buffer.from(windows, 'utf16le');
    const folder = folderWith({
      'a.yaml': windows,
      'b.yaml': utf16,
      'c.yaml': Buffer.from(utf16).swap16(),
      'd.yaml': `${windows}---\r\n${windows}`,
    });
    expect((await read(folder)).map(({ object }) => object.value)).to.deep.equal(Array(5).fill('grüß\ndich\n'));
  });

  it('refuses a file in a legacy encoding, which would lose letters', async () => {
    const folder = folderWith({ 'a.yaml': Buffer.from(documentWith(' grüß'), 'latin1') });
    expect((await rejectionOf(read(folder))).message).to.match(/a\.yaml:5: .*not UTF-8/);
  });

  it("reads a folder's manifests by name, and its subfolders on request", async () => {
    const files = {
      'b.yml': yamlOf('b'),
      'a.json': JSON.stringify(configMap('a')),
      'README.md': '# no',
      '._b.yml': '\0',
      'sub/c.yaml': yamlOf('c'),
    };
    const folder = folderWith(files);
    expect(namesOf(await read(pathToFileURL(folder)))).to.deep.equal(['a', 'b']);
    expect(namesOf(await read(folder, { recursive: true }))).to.deep.equal(['a', 'b', 'c']);
  });

  it('explains a missing path, an empty folder, a chart and an oversized file', async () => {
    const folder = folderWith({ 'empty/notes.txt': '', 'chart/Chart.yaml': '', 'big.yaml': '' });
    truncateSync(join(folder, 'big.yaml'), 2 ** 30);
    const errorAt = async (name) => (await rejectionOf(read(join(folder, name)))).message;
    expect(await errorAt('nope.yaml')).to.match(/nope\.yaml: there is no such file/);
    expect(await errorAt('empty')).to.match(/empty holds no Kubernetes objects/);
    expect(await errorAt('chart')).to.match(/is a Helm chart/);
    expect(await errorAt('big.yaml')).to.match(/big\.yaml is too large.*16 MiB/);
  });
});

describe('preparing manifests', () => {
  it('puts dependencies first, and otherwise keeps the order', async () => {
    const kinds = [
      'example.test/v1 Service',
      'admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration',
      'v1 Pod',
      'apps/v1 Deployment',
      'v1 Service',
      'rbac.authorization.k8s.io/v1 Role',
      'apiextensions.k8s.io/v1 CustomResourceDefinition',
      'v1 Namespace',
    ];
    const objects = kinds.map((text, index) => ({
      apiVersion: text.split(' ')[0],
      kind: text.split(' ')[1],
      metadata: { name: `${index}` },
    }));
    expect(namesOf(inDependencyOrder(await manifestsFrom(objects))).join('')).to.equal('76542310');
  });

  const podWith = (...images) => ({
    ...configMap('a'),
    spec: { template: { initContainers: images.map((image) => ({ image })) } },
  });

  it('replaces images by name or by full reference, and leaves the input alone', async () => {
    const input = podWith(
      'shop/web:1',
      'shop/web:2',
      'shop/web@sha256:ab',
      'shop/web-2',
      'host:5000/db',
      'constructor',
    );
    const [{ object }] = replaceImages(await manifestsFrom(input), {
      'shop/web': 'new',
      'shop/web:2': 'exact',
      'host:5000/db': 'db',
    });
    expect(object).to.deep.equal(podWith('new', 'exact', 'new', 'shop/web-2', 'db', 'constructor'));
    expect(input.spec.template.initContainers[0].image).to.equal('shop/web:1');
  });

  it('refuses a replacement that matches nothing', async () => {
    const manifests = await manifestsFrom(podWith('shop/web:1'));
    expect(() => replaceImages(manifests, { 'shop/wbe': 'new' })).to.throw(/shop\/wbe.*shop\/web:1/);
  });
});
