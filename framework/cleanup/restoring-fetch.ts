// Records each patch, and each apply over an existing object, as an edit in the undo log. restore.ts takes them back.
import type { KubernetesObject } from '@kubernetes/client-node';
import { fromJson } from '../manifests/index.js';
import { currentScope, type Scope } from '../scope/index.js';
import { checkArguments } from '../text/index.js';
import { Fetch, type PatchOptions, patchParameters, type Query } from '../watch/index.js';
import type { Access, UndoGroup } from './cluster-state.js';
import { type Edit, namedFields } from './edits.js';
import { keyOf, namespaceRef, readStored, type Ref, type Stored } from './stored-object.js';
import { editsOf, reloadEdits, type Restore, withObjectLock } from './undo-log.js';
import { isRefusal, type PendingUndo, registerUndo } from './undo.js';

interface OpenRestore {
  scope: Scope;
  pending: PendingUndo<Restore>;
}

// One undo for each handle, scope and object, so that a patch and the patch that takes it back are not both replayed.
const openRestores = new WeakMap<UndoGroup, Map<unknown, OpenRestore[]>>();

function newRestore(access: Access, ref: Ref, recreate: boolean): OpenRestore {
  return {
    scope: currentScope(),
    pending: registerUndo<Restore>(access, { type: 'restore', ref, edits: [], recreate }),
  };
}

function restoreOfPatches(access: Access, ref: Ref, uid: unknown): OpenRestore {
  const byUid = openRestores.get(access.undos) ?? new Map<unknown, OpenRestore[]>();
  const open = (byUid.get(uid) ?? []).filter(({ scope }) => !scope.signal.aborted && !access.undos.closing);
  const restore = open.find(({ scope }) => scope === currentScope()) ?? newRestore(access, ref, false);
  openRestores.set(access.undos, byUid.set(uid, [...new Set([...open, restore])]));
  return restore;
}

/** Call it with the object's lock held. `send` makes the change, and resolves with the object as it then is. */
async function record(
  access: Access,
  { pending }: OpenRestore,
  before: Stored,
  body: object,
  send: () => Promise<Stored | undefined>,
) {
  const { undo } = pending.entry;
  reloadEdits(pending.entry);
  const last = editsOf(access.state.stateDir, pending.entry, before).all.at(-1);
  const edit: Edit = { before, named: namedFields(body), order: Math.max(Date.now(), (last?.order ?? 0) + 1) };
  undo.edits.push(edit);
  await pending.act(async () => {
    try {
      edit.after = await send();
    } catch (error) {
      if (isRefusal(error)) undo.edits.pop();
      throw error;
    } finally {
      await pending.save();
    }
  });
}

/** Applies `body` over the object that was `seen`, so that it is restored, or made again, when the scope ends. */
export async function applyRestorably(
  access: Access,
  { ref, seen, body, signal }: { ref: Ref; seen: Stored; body: object; signal: AbortSignal },
  send: () => Promise<string>,
): Promise<string> {
  // A change made by clean-up is meant to stay.
  if (currentScope().isUndo) return send();
  let answer = '';
  const apply = async () => {
    const before = (await readStored(access.state.admin, ref, signal)) ?? seen;
    const change = async () => fromJson((answer = await send())) as Stored;
    await record(access, newRestore(access, ref, true), before, body, change);
  };
  await withObjectLock(access.state.stateDir, ref, apply, signal);
  return answer;
}

/** A Fetch whose patches, and so also its `scale` and `restart`, are taken back when the current scope ends. */
export class RestoringFetch<T extends KubernetesObject> extends Fetch<T> {
  readonly #access: Access;

  constructor(access: Access, query: Query) {
    super(access.client, query);
    this.#access = access;
  }

  override async patch(patch: object, options: PatchOptions = {}): Promise<T[]> {
    checkArguments('fetch.patch', arguments, patchParameters);
    const scope = currentScope();
    const { state, undos } = this.#access;
    const { apiVersion, kind, namespace } = this.query;
    const goesWithScope = (ref: Ref) => state.made.get(keyOf(ref))?.scope === scope;
    const changesContent = options.subresource === undefined || options.subresource === 'scale';
    // A namespace's handle also reaches objects that belong to no namespace.
    const goesWithNamespace =
      namespace && goesWithScope(namespaceRef(namespace)) && (await this.api.resource({ apiVersion, kind })).namespaced;
    const needsUndo = changesContent && !goesWithNamespace && !scope.isUndo && !undos.closing;
    const matches = needsUndo ? await this.list() : [];
    if (matches.length === 0) return super.patch(patch, options);

    const patched: T[] = [];
    for (const { metadata } of matches) {
      const ref = { apiVersion, kind, namespace: metadata?.namespace, name: metadata?.name ?? '' };
      const send = async () => void patched.push(...(await new Fetch<T>(this.api, ref).patch(patch, options)));
      const sendRestorably = async () => {
        const before = await readStored(state.admin, ref);
        if (!before) return send();
        const change = async () => {
          await send();
          // A later read would include the controllers' reactions. A scale's answer is not the object, but changes only spec.
          if (!options.subresource) return JSON.parse(JSON.stringify(patched.at(-1))) as Stored;
          // A read that is refused must not pass for a refusal of the change.
          const scaled = await readStored(state.admin, ref).catch(() => undefined);
          return scaled && { ...before, spec: scaled.spec };
        };
        await record(this.#access, restoreOfPatches(this.#access, ref, before.metadata?.uid), before, patch, change);
      };
      await (goesWithScope(ref) ? send() : withObjectLock(state.stateDir, ref, sendRestorably));
    }
    return patched;
  }
}
