import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { checkCanStart } from '#framework/host/index';
import {
  defaultKubernetes,
  isOlder,
  newerKind,
  nodeImageDigests,
  patchReleases,
  toolVersions,
} from '#framework/host/versions';
import { readMatrix } from '#framework/matrix/file';
import { packagePath, runProgram } from '#framework/os/index';
import { rejectionOf } from '../../support/rejection.js';
import { useFolders } from '../../support/temporary-folder.js';

describe('the table of versions', () => {
  const folderWith = useFolders();
  const digest = `sha256:${'a'.repeat(64)}`;
  const notesOf = (...versions) => versions.map((version) => `- \`kindest/node:v${version}@${digest}\``).join('\r\n');

  function check(kind, helm) {
    const gh = `#!/bin/sh\ncase $2 in *kind*) cat kind.json ;; *) cat helm.json ;; esac`;
    const cwd = folderWith({ gh, 'kind.json': JSON.stringify(kind), 'helm.json': JSON.stringify(helm) });
    chmodSync(join(cwd, 'gh'), 0o755);
    const options = { cwd, env: { PATH: `${cwd}:${process.env.PATH}` }, check: false };
    return runProgram(process.execPath, [packagePath('scripts/check-versions.js')], options);
  }

  it('has a cell of the matrix for each of its releases, and no other', async () => {
    const { cells } = await readMatrix(packagePath('kind-config/matrix.yaml'));
    expect([...new Set(cells.map(({ kubernetes }) => kubernetes))]).to.have.members(Object.values(patchReleases));
  });

  it('has a digest for the default and for each newer release', () => {
    const releases = Object.values(patchReleases).filter((version) => !isOlder(version, defaultKubernetes));
    expect(nodeImageDigests).to.include.keys(releases);
  });

  it('refuses a Kubernetes for which there is no newer kind to fetch', async () => {
    const { message } = await rejectionOf(checkCanStart({ tools: { find: () => undefined } }, '1.37.0'));
    expect(message).to.include('needs kind 0.32.0 or later');
  });

  it('is up to date while nothing newer has been released', async () => {
    const kind = [
      { tag_name: 'v9.0.0', prerelease: true },
      { tag_name: `v${newerKind}`, body: notesOf(defaultKubernetes) },
    ];
    expect(await check(kind, [{ tag_name: `v${toolVersions.helm}` }])).to.include({ exitCode: 0 });
  });

  it('is told of a newer kind, minor, patch release or Helm, and of a digest that it lacks', async () => {
    const kind = [{ tag_name: 'v9.0.0', body: notesOf('1.99.0', '1.36.99', patchReleases['1.37']) }];
    const { stdout, exitCode } = await check(kind, [{ tag_name: `v${toolVersions.helm[0]}.99.0` }]);
    expect(exitCode).to.equal(1);
    for (const words of ['kind 9.0.0', '1.99 is missing', 'published 1.36.99', `pinned to ${digest}`, '.99.0 is newer'])
      expect(stdout).to.include(words);
  });

  it('is not called up to date when the notes cannot be read', async () => {
    const { stdout } = await check([{ tag_name: `v${newerKind}` }], [{ tag_name: `v${toolVersions.helm}` }]);
    expect(stdout).to.include('name no node image');
  });
});
