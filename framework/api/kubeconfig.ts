// Reads kubeconfigs by client-go's rules, without loading client-node, which drops several fields and takes most of a
// second to import. Files are merged, the first to define a name winning, and their paths are made absolute. Only the
// chosen context's cluster and user are checked, so a broken entry for another cluster is in nobody's way. As in kubectl,
// an empty field counts as absent and an unknown one is ignored. login.ts turns the result into requests' credentials.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import * as v from 'valibot';
import { parse, type Tags } from 'yaml';
import { decodeText } from '../os/index.js';
import { findMistake, isRecord, messageOf, oneOf, rememberSecret, type Schema, SetupError } from '../text/index.js';

export interface KubeconfigSource {
  /** A file, or several joined as in `KUBECONFIG`. By default `KUBECONFIG`, then `~/.kube/config`. */
  kubeconfig?: string;
  context?: string;
}

export type ClusterEntry = v.InferOutput<typeof clusterSchema>;
export type UserEntry = v.InferOutput<typeof userSchema>;
export type PluginEntry = NonNullable<UserEntry['exec']>;

type Fields = Record<string, unknown>;
type Entries = ({ name: string } & Partial<Record<Part, Fields>>)[];
type Part = (typeof PARTS)[number];
type Content = Record<`${Part}s`, Entries> & { 'current-context'?: string };

/** One context of a kubeconfig. */
export interface Kubeconfig {
  /** The files that it was read from, joined as in `KUBECONFIG`. */
  path: string;
  context: string;
  clusterName: string;
  cluster: ClusterEntry;
  user: UserEntry;
  /** A kubeconfig with every field of this context, and no other context. */
  alone: object;
  /** The same with the other contexts too. */
  whole: object;
}

const PARTS = ['cluster', 'user', 'context'] as const;
const PATH_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

// A message that starts with "must be" quotes the value, which here may be a credential.
const text = v.string('is not a string');
const flag = v.boolean('is neither true nor false');

const listOf = <S extends Schema>(item: S) => v.array(item, 'is not a list');

const mapOf = <S extends Schema>(value: S) => v.record(text, value, 'is not a mapping');

const texts = <N extends string>(...names: N[]) =>
  Object.fromEntries(names.map((name) => [name, text])) as Record<N, typeof text>;

type Values<E extends v.ObjectEntries> = { [Name in keyof E]: v.InferOutput<E[Name]> };

function mapping<R extends v.ObjectEntries, O extends v.ObjectEntries = R>(required: R, optional?: O) {
  const rest = Object.fromEntries(Object.entries(optional ?? {}).map(([name, one]) => [name, v.nullish(one)]));
  const keys = v.looseObject({ ...required, ...rest }, 'is missing');
  const schema: Schema = v.pipe(v.custom<Fields>(isRecord, 'is not a mapping'), keys);
  return schema as v.GenericSchema<unknown, Values<R> & Partial<Values<O>>>;
}

const fileSchema = mapping(
  {},
  {
    'current-context': text,
    ...Object.fromEntries(PARTS.map((part) => [`${part}s`, listOf(mapping({}, { [part]: mapping({}) }))])),
  },
);

const clusterSchema = mapping(texts('server'), {
  ...texts('tls-server-name', 'certificate-authority', 'certificate-authority-data', 'proxy-url'),
  'insecure-skip-tls-verify': flag,
  'disable-compression': flag,
  extensions: listOf(mapping({}, { name: v.unknown(), extension: v.unknown() })),
});

const userSchema = mapping(
  {},
  {
    ...texts('client-certificate', 'client-certificate-data', 'client-key', 'client-key-data'),
    ...texts('token', 'tokenFile', 'username', 'password', 'as', 'as-uid'),
    'as-groups': listOf(text),
    'as-user-extra': mapOf(listOf(text)),
    'auth-provider': mapping(texts('name'), { config: mapOf(text) }),
    exec: mapping(
      { command: text, apiVersion: oneOf('client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1') },
      {
        args: listOf(text),
        env: listOf(mapping(texts('name'), texts('value'))),
        installHint: text,
        provideClusterInfo: flag,
        interactiveMode: oneOf('Never', 'IfAvailable', 'Always'),
      },
    ),
  },
);

/** The combinations that kubectl refuses too. */
function findConflict(cluster: ClusterEntry, user: UserEntry): string | undefined {
  const all: Fields = { ...user, ...cluster };
  const has = (name: string): boolean => Boolean(all[name] ?? all[`${name}-data`]);
  const doubled = PATH_FIELDS.find((name) => all[name] && all[`${name}-data`]);
  const { exec, 'auth-provider': provider } = user;
  if (doubled) return `has both ${doubled} and ${doubled}-data`;
  if (has('certificate-authority') && has('insecure-skip-tls-verify'))
    return 'has both a certificate-authority and insecure-skip-tls-verify';
  if (has('client-certificate') && !has('client-key')) return 'has a client-certificate but no client-key';
  if ((user.token ?? user.tokenFile) && (user.username ?? user.password))
    return 'has both a token and a username or password';
  if (!user.as && ['as-uid', 'as-groups', 'as-user-extra'].some(has))
    return 'has as-uid, as-groups or as-user-extra without as';
  if (exec && provider) return 'has both exec and auth-provider';
  if (exec?.apiVersion.endsWith('/v1') && !exec.interactiveMode)
    return 'has no exec.interactiveMode, which v1 requires';
  if (provider && provider.name !== 'oidc')
    return `has the auth-provider "${provider.name}", which kubectl has replaced by exec plugins`;
  // client-node reads this spelling, and to kubectl it would mean no credential at all.
  if (has('token-file') && !user.tokenFile) return 'has token-file, which is spelt tokenFile';
  return undefined;
}

/** The files that `source` names and that exist. */
function kubeConfigFiles({ kubeconfig }: KubeconfigSource): string[] {
  const named = kubeconfig || process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const files = named
    .split(delimiter)
    .filter((file) => file && existsSync(file))
    .map((file) => resolve(file));
  if (files.length === 0) {
    throw new SetupError(
      `the kubeconfig ${named} does not exist`,
      'name an existing one, or let kubeproof start a cluster',
    );
  }
  return files;
}

const withoutTimestamps = (tags: Tags): Tags =>
  tags.filter((tag) => typeof tag === 'string' || tag.tag !== 'tag:yaml.org,2002:timestamp');

const withoutEmpty = (fields: Fields = {}): Fields =>
  Object.fromEntries(
    Object.entries(fields).filter(([, value]) => (value ?? '') !== '' && !(Array.isArray(value) && value.length === 0)),
  );

function withAbsolutePaths(given: Fields, folder: string): Fields {
  const fields = withoutEmpty(given);
  for (const name of PATH_FIELDS) if (typeof fields[name] === 'string') fields[name] = resolve(folder, fields[name]);
  if (!isRecord(fields.exec)) return fields;
  const exec = withoutEmpty(fields.exec);
  // A bare name is looked up on PATH.
  if (typeof exec.command === 'string' && exec.command.includes('/')) exec.command = resolve(folder, exec.command);
  return { ...fields, exec };
}

function readFile(file: string): Content {
  const refuse = (cause: string): never => {
    throw new SetupError(`the kubeconfig ${file} cannot be read: ${cause}`, 'correct the file, or name another');
  };
  let content: Partial<Content> = {};
  try {
    const options = { version: '1.1', customTags: withoutTimestamps, uniqueKeys: false, logLevel: 'error' } as const;
    content = (parse(decodeText(readFileSync(file)), options) ?? {}) as Partial<Content>;
  } catch (error) {
    // Only the first line: the parser goes on to quote the file, credentials included.
    refuse(messageOf(error).split('\n')[0] ?? '');
  }
  const mistake = findMistake('content', content, fileSchema);
  if (mistake) refuse(`its ${mistake.problem}`);
  const entriesOf = (part: Part): Entries =>
    (content[`${part}s`] ?? []).map((entry, index, all) => {
      if (all.findIndex(({ name }) => name === entry.name) < index) refuse(`it has two ${part}s named "${entry.name}"`);
      return { name: entry.name, [part]: withAbsolutePaths(entry[part] ?? {}, dirname(file)) };
    });
  return { ...content, clusters: entriesOf('cluster'), users: entriesOf('user'), contexts: entriesOf('context') };
}

export function readKubeconfig(source: KubeconfigSource = {}): Kubeconfig {
  const files = kubeConfigFiles(source);
  const path = files.join(delimiter);
  const contents = files.map(readFile);
  const merged = (part: Part): Entries =>
    contents
      .flatMap((content) => content[`${part}s`])
      .filter((entry, index, all) => all.findIndex(({ name }) => name === entry.name) === index);
  const named = (part: Part, wanted: unknown): Entries => merged(part).filter(({ name }) => name === wanted);

  const context = source.context ?? contents.map((content) => content['current-context']).find(Boolean) ?? '';
  const contexts = named('context', context);
  const chosen = contexts[0]?.context;
  if (!chosen) {
    const names = merged('context').map(({ name }) => name);
    throw new SetupError(
      context ? `${path} has no context "${context}"` : `${path} has no current context`,
      names.length > 0 ? `name one of: ${names.join(', ')}` : 'name another kubeconfig',
    );
  }
  const refuse = (problem: string): never => {
    throw new SetupError(`the context "${context}" in ${path} ${problem}`, 'correct the file');
  };
  const [clusters, users] = [named('cluster', chosen.cluster), named('user', chosen.user)];
  if (!clusters[0]?.cluster?.server) refuse('has no cluster with a server');
  const cluster = clusters[0]?.cluster as unknown as ClusterEntry;
  const user: UserEntry = users[0]?.user ?? {};
  const mistake = findMistake('cluster', cluster, clusterSchema) ?? findMistake('user', user, userSchema);
  if (mistake) refuse(`cannot be used: its ${mistake.problem}`);
  if (chosen.user && !users[0] && !cluster.server.startsWith('http:'))
    refuse(`names the user ${JSON.stringify(chosen.user)}, which is not there`);
  const conflict = findConflict(cluster, user);
  if (conflict) refuse(conflict);

  const { 'id-token': id, 'refresh-token': refresh, 'client-secret': secret } = user['auth-provider']?.config ?? {};
  for (const one of [user.token, user.password, user['client-key-data'], id, refresh, secret])
    if (one) rememberSecret(one);
  const head = { apiVersion: 'v1', kind: 'Config', 'current-context': context };
  const whole = { ...head, clusters: merged('cluster'), users: merged('user'), contexts: merged('context') };
  return {
    path,
    context,
    clusterName: String(chosen.cluster),
    cluster,
    user,
    alone: { ...head, clusters, users, contexts },
    whole,
  };
}
