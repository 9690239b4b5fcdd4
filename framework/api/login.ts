// Turns one context of a kubeconfig into what a connection needs: the server, TLS settings, a proxy and headers. The
// rules are client-go's. A token file wins over a token and is read again each minute; a credential in the file itself
// wins over a plugin; and nothing secret is sent over plain HTTP. client-node is loaded only for a proxy's agent, for
// the oidc auth-provider, and for the `KubeConfig` that a user asks for.
import { readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { messageOf, rememberSecret } from '../text/index.js';
import { importClientNode, requireClientNode } from './client-node.js';
import { type Credential, credentialPlugin, type CredentialSource } from './credential-plugin.js';
import { LoginError } from './errors.js';
import {
  type ClusterEntry,
  type Kubeconfig,
  type KubeconfigSource,
  readKubeconfig,
  type UserEntry,
} from './kubeconfig.js';
import { proxyFor } from './proxy.js';

/** Somebody to act as. */
export interface Identity {
  /** Such as `system:serviceaccount:shop:web`. */
  user: string;
  /** The groups that they count as a member of. */
  groups?: readonly string[];
}

type Context = Pick<Kubeconfig, 'context' | 'cluster' | 'user'> & { whole?: object };

const TOKEN_FILE_LIFE = 60_000;

function readNamedFile(field: string, path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (cause) {
    throw new LoginError(`the kubeconfig's ${field} cannot be read: ${messageOf(cause)}`, 'correct the path', {
      cause,
    });
  }
}

function bytesOf(entry: object, field: string): Buffer | undefined {
  const { [field]: path, [`${field}-data`]: data } = entry as Record<string, string | undefined>;
  return data ? Buffer.from(data, 'base64') : path ? readNamedFile(field, path) : undefined;
}

function serverOf(cluster: ClusterEntry, hasTls: boolean): URL {
  const text = cluster.server.includes('://') ? cluster.server : `${hasTls ? 'https' : 'http'}://${cluster.server}`;
  if (/^https?:/i.test(text) && URL.canParse(text)) return new URL(text);
  throw new LoginError(`the kubeconfig's server, "${cluster.server}", is not a URL`, 'write it as https://HOST:PORT');
}

/** If the file cannot be read, the last token stays in use. */
function tokenFromFile(path: string, token?: string): CredentialSource {
  let readAt = -Infinity;
  return {
    get() {
      if (Date.now() - readAt < TOKEN_FILE_LIFE) return Promise.resolve({ token });
      try {
        const read = readNamedFile('tokenFile', path).toString().trim();
        if (!read) throw new LoginError(`the kubeconfig's tokenFile, ${path}, is empty`, 'put a token in it');
        rememberSecret((token = read));
        readAt = Date.now();
      } catch (error) {
        if (!token) throw error;
      }
      return Promise.resolve({ token });
    },
    forget: () => void (readAt = -Infinity),
  };
}

/** client-node refreshes the ID token. Refreshes go one at a time, since a refresh token may be good for one use. */
function tokenFromOidc(authProvider: NonNullable<UserEntry['auth-provider']>): CredentialSource {
  let config: KubeConfig | undefined;
  let asking: Promise<Credential> | undefined;
  async function ask(): Promise<Credential> {
    if (!config) {
      config = new (await importClientNode()).KubeConfig();
      config.loadFromClusterAndUser(
        { name: 'unused', server: 'https://api.invalid', skipTLSVerify: false },
        { name: 'oidc', authProvider },
      );
    }
    const options: { headers: Record<string, string> } = { headers: {} };
    const reason = await config
      .applyToHTTPSOptions(options)
      .then(() => 'its id-token is missing, or has expired and cannot be refreshed', messageOf);
    const token = options.headers.Authorization?.slice('Bearer '.length);
    if (!token) throw new LoginError(`the oidc auth-provider gave no token: ${reason}`, 'log in again');
    rememberSecret(token);
    return { token };
  }
  return { get: () => (asking ??= ask().finally(() => (asking = undefined))) };
}

function credentialSourceOf({ cluster, user }: Context, ca: Buffer | undefined): CredentialSource {
  if (user.tokenFile) return tokenFromFile(user.tokenFile, user.token);
  const hasOwn = user.token ?? user.username;
  if (user['auth-provider'] && !hasOwn) return tokenFromOidc(user['auth-provider']);
  if (!user.exec || hasOwn || user['client-certificate'] || user['client-certificate-data']) {
    return { get: () => Promise.resolve({ token: user.token }) };
  }
  return credentialPlugin(user.exec, {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca?.toString('base64'),
    'proxy-url': cluster['proxy-url'],
    'disable-compression': cluster['disable-compression'],
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  });
}

function impersonationHeaders(user: UserEntry): OutgoingHttpHeaders {
  const escaped = (key: string): string => encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
  const extras = Object.entries(user['as-user-extra'] ?? {}).map(
    ([key, values]) => [`Extra-${escaped(key)}`, values] as const,
  );
  const all = [['User', user.as], ['Uid', user['as-uid']], ['Group', user['as-groups']], ...extras] as const;
  // Node writes the bytes of a header as Latin-1, and the server reads them as UTF-8.
  const bytes = (value: string): string => Buffer.from(value).toString('latin1');
  return Object.fromEntries(
    all.flatMap(([name, value]) =>
      value?.length ? [[`Impersonate-${name}`, Array.isArray(value) ? value.map(bytes) : bytes(value)]] : [],
    ),
  );
}

/** Where an API server is, and how to prove to it who is asking. */
export class Login {
  readonly context: string;
  /** With no slash at its end. */
  readonly server: string;
  private readonly proxy: URL | undefined;
  private readonly tls: RequestOptions;
  private readonly headers: OutgoingHttpHeaders;
  private readonly credentials: CredentialSource;
  private config: KubeConfig | undefined;

  constructor(
    private readonly source: Context,
    credentials?: CredentialSource,
  ) {
    const { cluster } = source;
    const ca = bytesOf(cluster, 'certificate-authority');
    const isUnverified = cluster['insecure-skip-tls-verify'];
    const url = serverOf(cluster, Boolean(ca ?? isUnverified ?? bytesOf(source.user, 'client-certificate')));
    const user = url.protocol === 'https:' ? source.user : {};
    const cert = bytesOf(user, 'client-certificate');
    this.context = source.context;
    this.server = url.origin + url.pathname.replace(/\/$/, '');
    this.proxy = proxyFor(url, cluster['proxy-url']);
    this.tls = {
      ...(ca && { ca }),
      ...(cert && { cert, key: bytesOf(user, 'client-key') }),
      ...(cluster['tls-server-name'] && { servername: cluster['tls-server-name'] }),
      ...(isUnverified && { rejectUnauthorized: false }),
    };
    const basic = user.username && Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64');
    this.headers = { ...impersonationHeaders(source.user), ...(basic && { Authorization: `Basic ${basic}` }) };
    this.credentials = credentials ?? credentialSourceOf({ ...source, user }, ca);
  }

  /** May take a plugin's run. */
  async credential(): Promise<Credential> {
    return this.credentials.get();
  }

  /** Adds the TLS settings, the headers and any proxy's agent. Call the result if the server answers 401. */
  async applyTo(options: RequestOptions, given?: Credential): Promise<() => void> {
    const credential = given ?? (await this.credential());
    const { token, clientCertificateData: cert, clientKeyData: key } = credential;
    Object.assign(options, this.tls, cert && { cert, key });
    const bearer = token && { Authorization: `Bearer ${token}` };
    options.headers = { ...(options.headers as OutgoingHttpHeaders), ...this.headers, ...bearer };
    if (this.proxy) {
      const config = new (await importClientNode()).KubeConfig();
      const cluster = { name: 'proxied', server: this.server, proxyUrl: this.proxy.href, skipTLSVerify: false };
      config.loadFromClusterAndUser(cluster, { name: 'nobody' });
      await config.applyToHTTPSOptions(options);
    }
    return () => this.credentials.forget?.(credential);
  }

  /** Replaces any impersonation that the kubeconfig has. */
  as({ user, groups = [] }: Identity): Login {
    const acting = { as: user, 'as-groups': [...groups], 'as-uid': undefined, 'as-user-extra': undefined };
    return new Login({ ...this.source, user: { ...this.source.user, ...acting } }, this.credentials);
  }

  /** The same cluster, with this token and nothing else to fall back on. */
  withToken(token: string): Login {
    rememberSecret(token);
    const { context, cluster } = this.source;
    return new Login({ context, cluster, user: { token } }, { get: () => Promise.resolve({ token }) });
  }

  /** The same cluster, or the same one at another address, with this user's credentials and none of ours. */
  withUser(user: UserEntry, cluster: ClusterEntry = this.source.cluster): Login {
    return new Login({ context: this.context, cluster, user });
  }

  /** Whether it acts as somebody else. */
  get impersonates(): boolean {
    return Boolean(this.source.user.as);
  }

  kubeConfig(): KubeConfig {
    return (this.config ??= this.makeKubeConfig());
  }

  private makeKubeConfig(): KubeConfig {
    const { context: name, cluster, user, whole } = this.source;
    const config = new (requireClientNode().KubeConfig)();
    const contexts = [{ name, context: { cluster: name, user: name } }];
    const content = whole ?? {
      'current-context': name,
      contexts,
      clusters: [{ name, cluster }],
      users: [{ name, user }],
    };
    config.loadFromString(JSON.stringify(content), { onInvalidEntry: 'filter' });
    const own = config.getCurrentCluster();
    if (own) Object.assign(own, { server: this.server, proxyUrl: this.proxy?.href });

    // Every connection of client-node's gets its credentials here. Ours must not follow a switch to another context.
    const hook = config as unknown as { applyOptions(options: RequestOptions): Promise<unknown> };
    const [theirs, ownUser] = [hook.applyOptions.bind(config), config.getCurrentUser()];
    hook.applyOptions = (options) =>
      config.getCurrentCluster() === own && config.getCurrentUser() === ownUser
        ? this.applyTo(options)
        : theirs(options);
    return config;
  }
}

export const readLogin = (source: KubeconfigSource): Login => new Login(readKubeconfig(source));
