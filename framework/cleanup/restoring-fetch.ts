import type { KubernetesObject } from '@kubernetes/client-node';
import { currentScope, type Scope } from '../scope/index.js';
import { Fetch, type PatchOptions, type Query } from '../watch/index.js';
import type { Access } from './cluster-state.js';
import { keyOf, namespaceRef, readStored, type Ref, type Stored } from './stored-object.js';
import type { Edit } from './undo-log.js';
import { isRefusal, type PendingUndo, registerUndo } from './undo.js';

// One undo for each object and scope, so that a patch and the patch that takes it back are not both replayed.
const restores = new WeakMap<Scope, Map<string, { pending: PendingUndo; edits: Edit[]; access: Access }>>();

/** A Fetch whose patches, and so also its `scale` and `restart`, are taken back when the current scope ends. */
export class RestoringFetch<T extends KubernetesObject> extends Fetch<T> {
  readonly #access: Access;

  constructor(access: Access, query: Query) {
    super(access.client, query);
    this.#access = access;
  }

  override async patch(patch: object, options: PatchOptions = {}): Promise<T[]> {
    const scope = currentScope();
    const { apiVersion, kind, namespace } = this.query;
    const goesWithScope = (ref: Ref) => this.#access.state.made.get(keyOf(ref))?.scope === scope;
    const changesContent = options.subresource === undefined || options.subresource === 'scale';
    const isCleanUp = scope.isUndo || this.#access.undos.closing;
    if (isCleanUp || !changesContent || (namespace && goesWithScope(namespaceRef(namespace)))) {
      return super.patch(patch, options);
    }

    const matches = await this.list();
    if (matches.length === 0) return super.patch(patch, options);
    const patched = [];
    for (const { metadata } of matches) {
      const ref = { apiVersion, kind, namespace: metadata?.namespace, name: metadata?.name ?? '' };
      const send = () => new Fetch<T>(this.api, ref).patch(patch, options);
      patched.push(...(await (goesWithScope(ref) ? send() : this.#restorably(scope, ref, send, options))));
    }
    return patched;
  }

  async #restorably(scope: Scope, ref: Ref, send: () => Promise<T[]>, { subresource }: PatchOptions): Promise<T[]> {
    const { admin } = this.#access.state;
    const before = await readStored(admin, ref);
    if (!before) return send();
    const { pending, edits } = this.#restoreOf(scope, ref, `${before.metadata?.uid}`);
    const edit: Edit = { before };
    edits.push(edit);
    return pending.act(async () => {
      try {
        const patched = await send();
        // A later read would include the controllers' reactions. A scale's answer is not the object, but changes only spec.
        edit.after = subresource
          ? { ...before, spec: (await readStored(admin, ref))?.spec }
          : (JSON.parse(JSON.stringify(patched[0])) as Stored);
        return patched;
      } catch (error) {
        if (isRefusal(error)) edit.after = before;
        throw error;
      } finally {
        await pending.save();
      }
    });
  }

  #restoreOf(scope: Scope, ref: Ref, uid: string) {
    const known = restores.get(scope) ?? new Map<string, never>();
    restores.set(scope, known);
    let restore = known.get(uid);
    if (!restore || restore.access.undos.closing) {
      const edits: Edit[] = [];
      const access = this.#access;
      restore = { access, edits, pending: registerUndo(access, { type: 'restore', ref, edits, recreate: false }) };
      restores.get(scope)?.set(uid, restore);
    }
    return restore;
  }
}
