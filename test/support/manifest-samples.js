// YAML on which parsers disagree, with what kubectl makes of it. A cluster test checks both tables against kubectl itself.

const scalars = {
  y: true,
  n: false,
  yes: true,
  NO: false,
  on: true,
  Off: false,
  yEs: 'yEs',
  tRue: 'tRue',
  '~': null,
  Null: null,
  '0555': 365,
  '0o555': 365,
  _1: '_1',
  '1e3': 1000,
  '12e03': 12000,
  '1e999': '1e999',
  '123456789012345678901234567890': 1.2345678901234568e29,
  '1.10': 1.1,
  '.5': 0.5,
  '1.': 1,
  '1.2.3': '1.2.3',
  '100m': '100m',
  '12:30': '12:30',
  '190:20:30.15': '190:20:30.15',
  '2001-12-14': '2001-12-14',
  '2001-12-14T21:59:43Z': '2001-12-14T21:59:43Z',
  '9007199254740993': 9007199254740993n,
  '-9223372036854775808': -9223372036854775808n,
  '"0555"': '0555',
  "'yes'": 'yes',
  '!!str 5': '5',
  '=': '=',
};

/** Each is the text after `value:`, and the value. */
export const samples = [
  ...Object.entries(scalars).map(([text, value]) => [` ${text}`, value]),
  ['\n  on: a\n  n: b\n  9000: c', { true: 'a', false: 'b', 9000: 'c' }],
  [' [wget, -O, -, http://web]', ['wget', '-O', '-', 'http://web']],
  [' {a: -, b: [-]}', { a: '-', b: ['-'] }],
  [' [\n  a,\n  b\n]', ['a', 'b']],
  ['\n  __proto__: a', JSON.parse('{"__proto__": "a"}')],
  ['\n  a: {x: 1}\n  a: {z: 2}', { a: { z: 2 } }],
  [
    '\n- &base {a: 1, b: 1}\n- <<: *base\n  a: 2',
    [
      { a: 1, b: 1 },
      { a: 2, b: 1 },
    ],
  ],
  ['\n- &base {a: 1}\n- a: 2\n  <<: *base', [{ a: 1 }, { a: 1 }]],
  ['\n- &one {a: 1}\n- &two {a: 2, b: 2}\n- <<: [*one, *two]', [{ a: 1 }, { a: 2, b: 2 }, { a: 1, b: 2 }]],
  [' [&x 1, *x, &x 2, *x]', [1, 1, 2, 2]],
  ['\n  "<<": {a: 1}', { '<<': { a: 1 } }],
  [' |\n  a\n  ---\n  b', 'a\n---\nb\n'],
  [' >-\n  a\n  b\n\n  c', 'a b\nc'],
];

const rareScalars = {
  '-017': -15,
  '0888': 888,
  '0x1F': 31,
  '0b101': 5,
  '1_000': 1000,
  '!!int "5"': 5,
  '!!binary aGk=': 'hi',
  '!custom 5': '5',
};

/** These are not read without kubectl. */
export const rareSamples = [
  ...Object.entries(rareScalars).map(([text, value]) => [` ${text}`, value]),
  [
    '\n  on: a\n  n: b\n  0555: c\n  1.0: d\n  1e7: e\n  3.14159265358979: f',
    { true: 'a', false: 'b', 365: 'c', 1: 'd', '1e+07': 'e', 3.1415927: 'f' },
  ],
  [' [\n"a", # it\'s ]\n{b: [\n1]}\n]', ['a', { b: [1] }]],
  ['\n  a: "one\ntwo"', { a: 'one two' }],
  [' "it\\\'s \\\\\'"#comment', "it's \\'"],
  [' [echo, status:, ok]', ['echo', 'status:', 'ok']],
  [' "a\\\n\n    b"', 'a\nb'],
  ['\n  a: &name b\n  *name: c', { a: 'b', b: 'c' }],
];

export const documentWith = (text) =>
  `apiVersion: example.test/v1\nkind: Sample\nmetadata:\n  name: a\nvalue:${text}\n`;

export const crdOf = (group, kind, scope) => {
  const plural = `${kind.toLowerCase()}s`;
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
};
