// The exec credential protocol. A plugin runs when its credential is first needed, and again only once that has expired
// or the server has rejected it. Requests that need it meanwhile wait for the same run, as do other clients of this
// process with the same plugin. What the plugin writes to standard error is shown at once, since it may be a prompt.
import { isatty } from 'node:tty';
import * as v from 'valibot';
import { endOf, findMistake, formatDuration, indent, rememberSecret, terminalText } from '../text/index.js';
import { LoginError } from './errors.js';
import type { PluginEntry } from './kubeconfig.js';

export interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/** Where a user's changing credential comes from. */
export interface CredentialSource {
  get(): Promise<Credential>;
  /** The server answered 401 to this one. */
  forget?(rejected: Credential): void;
}

// Long enough to sign in with a browser.
const TIME_LIMIT = 300_000;
const QUOTED_OUTPUT = 2_000;

function answerSchema(apiVersion: string): v.GenericSchema {
  const text = v.nullish(v.string('is not a string'));
  const status = v.pipe(
    v.looseObject(
      { token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text },
      'is missing',
    ),
    v.check(
      (given) => !given.clientCertificateData === !given.clientKeyData,
      'has only one of a certificate and its key',
    ),
    v.check((given) => Boolean(given.token || given.clientKeyData), 'has neither a token nor a certificate'),
    v.check(
      ({ expirationTimestamp: time }) => !time || Date.parse(time) >= 0,
      'has an expirationTimestamp that is not a time',
    ),
  );
  return v.looseObject({ apiVersion: v.literal(apiVersion), kind: v.literal('ExecCredential'), status }, 'is missing');
}

async function runPlugin(plugin: PluginEntry, cluster: object): Promise<Credential> {
  const { apiVersion, command, args = [], env = [], interactiveMode } = plugin;
  const fail = (what: string, fix = 'log in again, until `kubectl auth whoami` works with this context'): never => {
    throw new LoginError(`the credential plugin ${command} ${what}`, fix);
  };
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) {
    fail(
      'has interactiveMode: Always, and standard input is not a terminal',
      'run from a terminal, or use another user',
    );
  }
  const spec = { interactive, cluster: plugin.provideClusterInfo ? cluster : undefined };
  const { execa } = await import('execa');
  const run = await execa(command, args, {
    env: {
      ...Object.fromEntries(env.map(({ name, value }) => [name, value ?? ''])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
    },
    stdin: interactive ? 'inherit' : 'ignore',
    stderr: ['pipe', 'inherit'],
    timeout: TIME_LIMIT,
    reject: false,
  });
  if (run.code === 'ENOENT') fail('was not found', terminalText(plugin.installHint ?? 'install it, or put it on PATH'));
  if (run.failed) {
    const ending = run.exitCode === undefined ? `did not finish (${run.signal ?? run.code})` : `exited ${run.exitCode}`;
    const said = terminalText(endOf(run.stderr.trim(), QUOTED_OUTPUT));
    fail(`${run.timedOut ? `did not end in ${formatDuration(TIME_LIMIT)}` : ending}${said && `:\n${indent(said)}`}`);
  }
  let answer: unknown;
  try {
    answer = JSON.parse(run.stdout);
  } catch {
    // The parser's message would quote the output, which may be a bare token.
    fail('did not print JSON');
  }
  const mistake = findMistake('answer', answer, answerSchema(apiVersion));
  if (mistake) fail(`cannot be understood: its ${mistake.problem}`);
  const { status } = answer as { status: Credential };
  for (const secret of [status.token, status.clientKeyData]) if (secret) rememberSecret(secret);
  return status;
}

const plugins = new Map<string, CredentialSource>();

/** `cluster` is what the plugin is told if it has `provideClusterInfo`. */
export function credentialPlugin(plugin: PluginEntry, cluster: object): CredentialSource {
  let current: Credential | undefined;
  let running: Promise<Credential> | undefined;
  const key = JSON.stringify([plugin, cluster]);
  const source = plugins.get(key) ?? {
    async get() {
      if (current && !(Date.parse(current.expirationTimestamp ?? '') < Date.now())) return current;
      return (current = await (running ??= runPlugin(plugin, cluster).finally(() => (running = undefined))));
    },
    forget(rejected) {
      if (rejected === current) current = undefined;
    },
  };
  plugins.set(key, source);
  return source;
}
