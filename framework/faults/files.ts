import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { aCluster, type Cluster } from '../cluster/index.js';
import { onNode, script, writeOnNode } from '../nodes/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';
import { checkArguments, is, optionsOf, SetupError, waitOptions } from '../text/index.js';
import { checkNode, inject, textOrNull } from './fault.js';

/** The options of `editNodeFile`. */
export interface EditOptions extends WaitOptions {
  /** No other test reads the file, so they need not wait. */
  shared?: boolean;
}

// Prints "folder", "file", or "absent" and then the nearest folder that exists.
const INSPECT = `
if [ -d "$1" ]; then echo folder; elif [ -e "$1" ] || [ -L "$1" ]; then echo file; else
  top=$1; until [ -d "$top" ]; do top=$(dirname "$top"); done; printf 'absent\\n%s' "$top"
fi`;
// The copy stays on the node: that keeps its bytes, mode and owner, and keeps keys out of the undo log.
const BACK_UP = 'mkdir -p "$(dirname "$2")"; cp -a "$1" "$2.part"; mv "$2.part" "$2"';
// A file that refused the edit would refuse its undo as well, so one that is unchanged is left alone.
const RESTORE = `
[ -e "$2" ] || [ -L "$2" ] || exit 0
if [ -f "$1" ] && [ ! -L "$2" ] && cat "$1" | cmp -s - "$2"; then rm "$2"; exit; fi
if [ -f "$1" ] && mountpoint -q "$1"; then cat "$2" >"$1"; rm "$2"; exit; fi
draft="$(dirname "$1")/.kubeproof-draft-$$"
mkdir -p "$(dirname "$1")"; cp -a "$2" "$draft"; mv -fT "$draft" "$1"; rm "$2"`;
const REMOVE = `
[ ! -e "$1" ] || rm "$1"
folder=$(dirname "$1")
while [ "$folder" != "$2" ] && rmdir "$folder" 2>/dev/null; do folder=$(dirname "$folder"); done`;

/** Replaces or creates a file on a node, in one step; `null` removes it. */
export async function editNodeFile(
  cluster: Cluster,
  node: string,
  path: string,
  text: string | null,
  options: EditOptions = {},
): Promise<Resource> {
  checkArguments('editNodeFile', arguments, {
    cluster: aCluster,
    node: is.name,
    path: is.name,
    text: textOrNull,
    options: optionsOf({ ...waitOptions, shared: is.flag }),
  });
  const file = posix.normalize(path);
  return inject(cluster, {
    ...options,
    title: `${text === null ? 'remove' : 'write'} ${file} on ${node}`,
    target: `file ${node} ${file}`,
    async plan() {
      if (!posix.isAbsolute(file)) throw new SetupError(`"${path}" is not an absolute path`, 'start it with /');
      await checkNode(cluster, node);
      const [state, ...top] = (await onNode(cluster, node, script(INSPECT, file))).split('\n');
      if (state === 'folder' || file.endsWith('/'))
        throw new SetupError(`${file} on ${node} is a folder`, 'name a file');
      if (state === 'absent' && text === null) throw new SetupError(`there is no ${file} on ${node} to remove`);
      const backup = `/var/lib/kubeproof/${randomUUID()}`;
      const argv = state === 'file' ? script(RESTORE, file, backup) : script(REMOVE, file, top.join('\n'));
      return {
        undo: [{ type: 'exec', node, argv }],
        async act() {
          if (state === 'file') await onNode(cluster, node, script(BACK_UP, file, backup));
          if (text === null) await onNode(cluster, node, ['rm', file]);
          else await writeOnNode(cluster, node, file, text);
        },
      };
    },
  });
}
