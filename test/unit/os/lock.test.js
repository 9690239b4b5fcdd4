import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { holdLock, isAlive, thisProcess } from '#framework/os/index';
import { startScript } from '../../support/node-script.js';
import { rejectionOf } from '../../support/rejection.js';

describe('a lock', () => {
  let folder, path;
  beforeEach(() => (path = join((folder = mkdtempSync(join(tmpdir(), 'lock-'))), 'lock')));
  afterEach(() => rmSync(folder, { recursive: true }));
  const isBusy = async (mode) =>
    (await rejectionOf(holdLock(path, mode, { signal: AbortSignal.timeout(100) }))).name === 'TimeoutError';

  it('is shared, or held alone', async () => {
    const readers = [await holdLock(path, 'shared'), await holdLock(path, 'shared')];
    expect(await isBusy('exclusive')).to.equal(true);
    await Promise.all(readers.map((reader) => reader.close()));
    await holdLock(path, 'exclusive');
    expect(await isBusy('shared')).to.equal(true);
  });

  it('lets no newcomer pass one who waits to hold it alone', async () => {
    const reader = await holdLock(path, 'shared');
    const writer = holdLock(path, 'exclusive');
    expect(await isBusy('shared')).to.equal(true);
    await reader.close();
    await writer;
  });

  for (const [what, make] of Object.entries({
    'is cut short': (file) => symlinkSync('{"host":', file),
    'names no process': (file) => symlinkSync('{}', file),
    'a copy has turned into a plain file': (file) => writeFileSync(file, ''),
  })) {
    it(`names a ticket that ${what}, and leaves the queue as it was`, async () => {
      mkdirSync(path);
      make(join(path, '1'));
      expect((await rejectionOf(holdLock(path, 'shared'))).message).to.include(`${join(path, '1')} is damaged`);
      expect(readdirSync(path)).to.deep.equal(['1']);
    });
  }

  it('is free as soon as its holder is killed', async () => {
    const { child, printed, ended } = startScript(
      `import { holdLock } from '#framework/os/index';
       await holdLock(process.env.LOCK, 'exclusive'); console.log('held'); setTimeout(() => {}, 20_000);`,
      { LOCK: path },
    );
    await printed('held');
    expect(await isBusy('shared')).to.equal(true);
    child.kill('SIGKILL');
    await ended;
    await holdLock(path, 'exclusive', { signal: AbortSignal.abort() });
  });

  it('keeps competing processes apart', async () => {
    const counter = join(folder, 'counter');
    writeFileSync(counter, '0');
    const source = `
      import { readFile, writeFile } from 'node:fs/promises';
      import { holdLock } from '#framework/os/index';
      for (let round = 0; round < 10; round++) {
        const lock = await holdLock(process.env.LOCK, 'exclusive');
        await writeFile(process.env.COUNTER, String(Number(await readFile(process.env.COUNTER, 'utf8')) + 1));
        await lock.close();
      }`;
    await Promise.all([1, 2, 3].map(() => startScript(source, { LOCK: path, COUNTER: counter }).ended));
    expect(readFileSync(counter, 'utf8')).to.equal('30');
  });

  it('does not mistake a reused pid for the holder, nor another host for a dead one', () => {
    expect(isAlive(thisProcess())).to.equal(true);
    expect(isAlive({ ...thisProcess(), started: 'earlier' })).to.equal(false);
    expect(isAlive({ host: 'elsewhere', pid: 1, started: '' })).to.equal(true);
  });
});
