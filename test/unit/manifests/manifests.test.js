import { truncateSync } from 'node:fs';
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
import { documentWith, samples } from '../../support/manifest-samples.js';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

const configMap = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
const yamlOf = (name) => stringify(configMap(name));
const parse = (text) => parseManifests(text, 'app.yaml');
const namesOf = (manifests) => manifests.map(({ object }) => object.metadata.name);
const valueOf = (text) => parse(documentWith(text))[0].object.value;

describe('parsing manifests', () => {
  for (const [text, value] of samples) {
    it(`reads ${JSON.stringify(text.trim())} as kubectl does`, () => expect(valueOf(text)).to.deep.equal(value));
  }

  it('skips empty and comment-only documents, and knows the line of each object', () => {
    const manifests = parse(`---\n# licence\n---\n${yamlOf('a')}---\n\n--- # next\n${yamlOf('b')}---\n`);
    expect(manifests.map(({ origin }) => origin)).to.deep.equal(['app.yaml:4', 'app.yaml:11']);
  });

  it('unpacks Lists, also typed and empty ones', () => {
    const typed = { apiVersion: 'v1', kind: 'SecretList', items: [{ metadata: { name: 'b' } }] };
    const empty = { apiVersion: 'v1', kind: 'List', items: null };
    const manifests = parse(stringify({ apiVersion: 'v1', kind: 'List', items: [configMap('a'), typed, empty] }));
    expect(manifests.map(({ object, origin }) => `${object.kind} ${origin}`)).to.deep.equal([
      'ConfigMap app.yaml:4',
      'Secret app.yaml:11',
    ]);
  });

  it('leaves alone a custom kind whose name ends in List', () => {
    expect(parse(stringify({ ...configMap('a'), kind: 'AllowList', spec: {} }))).to.have.length(1);
  });

  it('reads JSON objects that follow each other', () => {
    const manifests = parse(['a', 'b}'].map((name) => JSON.stringify(configMap(name), null, '\t')).join('\n'));
    expect(namesOf(manifests)).to.deep.equal(['a', 'b}']);
    expect(manifests[1].origin).to.equal('app.yaml:8');
  });

  it('gives back any JSON value unchanged', () => {
    const roundTrip = fc.property(fc.jsonValue({ maxDepth: 4, stringUnit: 'grapheme' }), (value) => {
      const text = JSON.stringify({ ...configMap('a'), value });
      expect(JSON.parse(toJson(parse(text)[0].object))).to.deep.equal(JSON.parse(text));
    });
    fc.assert(roundTrip, { seed: 3, numRuns: 300 });
  });

  it('carries a 64-bit integer through JSON, but not digits inside a string', () => {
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
    infinity: [documentWith(' .inf'), /app\.yaml:5: \.inf is a number that JSON cannot hold/],
    'an unclosed quote': [documentWith(' "a'), /app\.yaml:\d: invalid YAML: Missing closing/],
    'deep nesting': [documentWith(` ${'['.repeat(20_000)}${']'.repeat(20_000)}`), /app\.yaml:5: /],
  };
  for (const [title, [text, message]] of Object.entries(mistakes)) {
    it(`names the place of ${title}`, () =>
      expect(() => parse(text))
        .to.throw(message)
        .with.property('name', 'SetupError'));
  }

  it('refuses aliases that multiply, in count or in size', () => {
    const levels = Array.from({ length: 12 }, (_, n) => `\n- &a${n + 1} [${Array(10).fill(`*a${n}`)}]`);
    expect(() => valueOf(`\n- &a0 x${levels.join('')}`)).to.throw(/app\.yaml:\d+: aliases expand beyond the limit/);
    expect(() => valueOf(` [&a ${'x'.repeat(100_000)}, ${Array(200).fill('*a')}]`)).to.throw(/aliases expand beyond/);
  });

  it('accepts an anchor that is merely used often', () => {
    expect(valueOf(` [&a {b: 1}, ${Array(2_000).fill('*a')}]`)).to.have.length(2_001);
  });

  it("translates client-node's _from, which the server would not know", () => {
    const policy = { ...configMap('a'), kind: 'NetworkPolicy', spec: { ingress: [{ _from: [{ podSelector: {} }] }] } };
    expect(manifestsFrom(policy)[0].object.spec.ingress).to.deep.equal([{ from: [{ podSelector: {} }] }]);
  });

  it('refuses input with no objects', () => {
    expect(() => manifestsFrom('# nothing\n')).to.throw(/holds no Kubernetes objects/);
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
  it('puts dependencies first, and otherwise keeps the order', () => {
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
    expect(namesOf(inDependencyOrder(manifestsFrom(objects))).join('')).to.equal('76542310');
  });

  const podWith = (...images) => ({
    ...configMap('a'),
    spec: { template: { initContainers: images.map((image) => ({ image })) } },
  });

  it('replaces images by name or by full reference, and leaves the input alone', () => {
    const input = podWith(
      'shop/web:1',
      'shop/web:2',
      'shop/web@sha256:ab',
      'shop/web-2',
      'host:5000/db',
      'constructor',
    );
    const [{ object }] = replaceImages(manifestsFrom(input), {
      'shop/web': 'new',
      'shop/web:2': 'exact',
      'host:5000/db': 'db',
    });
    expect(object).to.deep.equal(podWith('new', 'exact', 'new', 'shop/web-2', 'db', 'constructor'));
    expect(input.spec.template.initContainers[0].image).to.equal('shop/web:1');
  });

  it('refuses a replacement that matches nothing', () => {
    expect(() => replaceImages(manifestsFrom(podWith('shop/web:1')), { 'shop/wbe': 'new' })).to.throw(
      /shop\/wbe.*shop\/web:1/,
    );
  });
});
