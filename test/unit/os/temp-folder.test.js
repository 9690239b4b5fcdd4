import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect } from 'chai';
import { makeTempFolder } from '#framework/os/index';
import { useFolders } from '../../support/temporary-folder.js';

describe('temporary folders', () => {
  const makeFolder = useFolders();

  function leftByDeadProcess(parent) {
    const code = `import { makeTempFolder } from '${import.meta.resolve('#framework/os/temp-folder')}';
      process.stdout.write(makeTempFolder(process.argv[1]));`;
    return execFileSync(process.execPath, ['--input-type=module', '-e', code, parent], { encoding: 'utf8' });
  }

  it('are removed an hour after a process left them, unless it lives or ran in another container', () => {
    const parent = makeFolder();
    const [old, recent, alive] = [leftByDeadProcess(parent), leftByDeadProcess(parent), makeTempFolder(parent)];
    const foreign = join(parent, basename(old).replace(/-\w{6}-/, '-zzzzzz-'));
    mkdirSync(foreign);
    writeFileSync(join(old, 'kubeconfig'), 'a login');
    for (const folder of [old, alive, foreign]) utimesSync(folder, 0, Date.now() / 1000 - 3_700);

    const next = leftByDeadProcess(parent);
    expect(readdirSync(parent).map((name) => join(parent, name))).to.have.members([recent, alive, foreign, next]);
  });
});
