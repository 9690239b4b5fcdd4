import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { decodeText } from '../os/index.js';
import { messageOf, rememberSecret, SetupError } from '../text/index.js';
import { clientNode } from './client-node.js';

export interface KubeConfigSource {
  /** A file, or several joined as in `KUBECONFIG`. By default `KUBECONFIG`, then `~/.kube/config`. */
  kubeconfig?: string;
  context?: string;
}

function readOne(file: string): KubeConfig {
  const config = new (clientNode().KubeConfig)();
  try {
    const text = decodeText(readFileSync(file));
    if (text.replace(/^\s*#.*$/gm, '').trim()) config.loadFromString(text, { onInvalidEntry: 'filter' });
  } catch (error) {
    // Only the first line: the parser goes on to quote the file, credentials included.
    const cause = messageOf(error).split('\n')[0];
    throw new SetupError(`the kubeconfig ${file} cannot be read: ${cause}`, 'correct the file, or name another');
  }
  config.makePathsAbsolute(dirname(file));
  return config;
}

function firstOfEachName<T extends { name: string }>(entries: T[]): T[] {
  return entries.filter((entry, index) => entries.findIndex(({ name }) => name === entry.name) === index);
}

/** The files that `source` names and that exist. */
export function kubeConfigFiles({ kubeconfig }: KubeConfigSource): string[] {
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

/** Merges files as kubectl does: the first to define a name, or the current context, wins. */
export function loadKubeConfig(source: KubeConfigSource = {}): KubeConfig {
  const files = kubeConfigFiles(source);
  const parts = files.map(readOne);
  const config = new (clientNode().KubeConfig)();
  config.loadFromOptions({
    clusters: firstOfEachName(parts.flatMap((part) => part.clusters)),
    users: firstOfEachName(parts.flatMap((part) => part.users)),
    contexts: firstOfEachName(parts.flatMap((part) => part.contexts)),
    currentContext: source.context ?? parts.find((part) => part.currentContext)?.currentContext ?? '',
  });

  const where = files.join(delimiter);
  const { currentContext, contexts } = config;
  if (!config.getContextObject(currentContext)) {
    throw new SetupError(
      currentContext ? `${where} has no context "${currentContext}"` : `${where} has no current context`,
      contexts.length > 0 ? `name one of: ${contexts.map(({ name }) => name).join(', ')}` : 'name another kubeconfig',
    );
  }
  if (!config.getCurrentCluster()) {
    throw new SetupError(
      `the context "${currentContext}" in ${where} has no cluster with a server`,
      'correct the file',
    );
  }
  const user = config.getCurrentUser();
  for (const credential of [user?.token, user?.password, user?.keyData]) if (credential) rememberSecret(credential);
  return config;
}
