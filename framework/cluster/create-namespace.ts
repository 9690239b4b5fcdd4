import { isApiError } from '../api/index.js';
import {
  type Access,
  registerUndo,
  generateName,
  marked,
  namespaceRef,
  prepareForChanges,
  UNINTERRUPTED,
} from '../cleanup/index.js';
import { FIELD_MANAGER, waitUntilUsable } from '../manifests/index.js';
import { type WaitOptions, within } from '../scope/index.js';

export interface NamespaceOptions extends WaitOptions {
  /** Any text, such as a test's title. It is cut down to what a name may hold. */
  prefix?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

const LONGEST_PREFIX = 40;

export function namePrefix(text: string): string {
  const letters = text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  const words = letters
    .replace(/[^a-z\d]+/g, '-')
    .replace(/^-/, '')
    .replace(/^kube(-|$)/, 'test-kube-');
  return `${words.slice(0, LONGEST_PREFIX).replace(/-$/, '') || 'test'}-`;
}

/** Resolves with the name once pods can be created in it. */
export async function createNamespace(access: Access, options: NamespaceOptions): Promise<string> {
  const { prefix = 'test', labels, annotations } = options;
  await prepareForChanges(access.state);
  return within('create a namespace', options, async (signal) => {
    for (;;) {
      signal.throwIfAborted();
      const name = generateName(namePrefix(prefix));
      const body = {
        apiVersion: 'v1',
        kind: 'Namespace',
        metadata: marked('Namespace', { name, labels, annotations }),
      };
      const request = { method: 'POST', path: '/api/v1/namespaces', query: { fieldManager: FIELD_MANAGER }, body };
      try {
        await registerUndo(access, { type: 'delete', ref: namespaceRef(name) }).act(() =>
          access.client.request({ ...request, signal: UNINTERRUPTED }),
        );
      } catch (error) {
        if (isApiError(error, 409) && error.reason === 'AlreadyExists') continue;
        throw error;
      }
      await waitUntilUsable(access.state.admin, 'Namespace', name, signal);
      return name;
    }
  });
}
