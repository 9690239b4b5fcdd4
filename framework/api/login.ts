import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { rememberSecret } from '../text/index.js';
import { clientNode } from './client-node.js';
import { kubeConfigFiles, type KubeConfigSource, loadKubeConfig } from './kubeconfig.js';

/** Where an API server is, and how to prove to it who is asking. */
export interface Login {
  context: string;
  server: string;
  isProxied: boolean;
  applyTo(options: RequestOptions): Promise<void>;
  kubeConfig(): KubeConfig;
}

type Entries<Part extends string> = ({ name: string } & Record<Part, Record<string, string>>)[];

interface KubeConfigFile {
  'current-context': string;
  contexts: Entries<'context'>;
  clusters: Entries<'cluster'>;
  users: Entries<'user'>;
}

export function loginOf(config: KubeConfig): Login {
  const { server = '', proxyUrl } = config.getCurrentCluster() ?? {};
  return {
    context: config.getCurrentContext(),
    server,
    isProxied: Boolean(proxyUrl),
    applyTo: (options) => config.applyToHTTPSOptions(options),
    kubeConfig: () => config,
  };
}

/** The login of a kubeconfig as kind writes it: one context, with certificates in place and nothing else. */
function plainLogin(text: string, wanted: string | undefined): Login | undefined {
  const file = parse(text, { logLevel: 'error' }) as KubeConfigFile;
  const [[context], [cluster], [user]] = [file.contexts, file.clusters, file.users];
  if (!context || !cluster || !user || context.name !== (wanted ?? file['current-context'])) return undefined;
  if (context.context.cluster !== cluster.name || context.context.user !== user.name) return undefined;
  const { server, 'certificate-authority-data': ca, ...moreOfCluster } = cluster.cluster;
  const { 'client-certificate-data': cert, 'client-key-data': key, ...moreOfUser } = user.user;
  if (!server?.startsWith('https:') || !ca || !cert || !key) return undefined;
  if (Object.keys({ ...moreOfCluster, ...moreOfUser }).length > 0) return undefined;

  rememberSecret(key);
  const tls = { ca: Buffer.from(ca, 'base64'), cert: Buffer.from(cert, 'base64'), key: Buffer.from(key, 'base64') };
  let config: KubeConfig | undefined;
  const load = (): KubeConfig => {
    const loaded = new (clientNode().KubeConfig)();
    loaded.loadFromString(text, { onInvalidEntry: 'filter' });
    loaded.setCurrentContext(context.name);
    return loaded;
  };
  return {
    context: context.name,
    server: server.replace(/\/$/, ''),
    isProxied: false,
    applyTo: (options) => Promise.resolve(void Object.assign(options, tls)),
    kubeConfig: () => (config ??= load()),
  };
}

/** Spares kind's own kubeconfig the import of client-node, which reads every other. */
export function readLogin(source: KubeConfigSource): Login {
  const [file, ...others] = kubeConfigFiles(source);
  let login: Login | undefined;
  try {
    if (file && others.length === 0) login = plainLogin(readFileSync(file, 'utf8'), source.context);
  } catch {
    // The full reader copes with the file, or says what is wrong with it.
  }
  return login ?? loginOf(loadKubeConfig(source));
}
