// The files that `kubeproof init` writes.
import { type Runner, RUNNER_CONFIGS, TEST_FOLDER } from './runner.js';

export interface Choices {
  runner: Runner;
  typescript: boolean;
  /** Whether the package's .js files are ES modules. */
  isModule: boolean;
}

const extensionOf = ({ typescript, isModule }: Choices): string => `${isModule ? '' : 'm'}${typescript ? 'ts' : 'js'}`;

const VITEST_TEST = `import { fixtureContainer, waitUntilReady } from 'kubeproof';
import { test } from 'kubeproof/vitest';
import { expect } from 'vitest';

// Each test gets a namespace of its own, which is removed when it ends.
test('web answers', async ({ cluster, ns }) => {
  const image = await cluster.fixtureImage();
  const pod = await ns.apply({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web' },
    spec: { containers: [fixtureContainer(image)] },
  });

  await waitUntilReady(pod);

  expect(await ns.callPod('web', 8080, '/')).toContain('"pod":"web"');
});
`;

const MOCHA_TEST = `import { expect } from 'chai';
import { fixtureContainer, waitUntilReady } from 'kubeproof';
import { useNamespace } from 'kubeproof/mocha';
import { describe, it } from 'mocha';

describe('web', () => {
  // Each test gets a namespace of its own, which is removed when it ends.
  const t = useNamespace();

  it('answers', async () => {
    const image = await t.cluster.fixtureImage();
    const pod = await t.ns.apply({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'web' },
      spec: { containers: [fixtureContainer(image)] },
    });

    await waitUntilReady(pod);

    expect(await t.ns.callPod('web', 8080, '/')).to.include('"pod":"web"');
  });
});
`;

/** Runners look for .test and .spec by default, so those of the unit tests pass over a file that ends in .e2e. */
export function firstTest(choices: Choices): [path: string, text: string] {
  return [`${TEST_FOLDER}/web.e2e.${extensionOf(choices)}`, choices.runner === 'mocha' ? MOCHA_TEST : VITEST_TEST];
}

const TEST_ENDINGS = ['e2e', 'test', 'spec'];
const EXTENSIONS = ['js', 'mjs', 'cjs', 'ts', 'mts', 'cts'];

export const TEST_FILE = new RegExp(`\\.(${TEST_ENDINGS.join('|')})\\.(${EXTENSIONS.join('|')})$`);

const asJson = (value: unknown): string =>
  `${JSON.stringify(value, undefined, 2).replace(/\[\s+([^\]]*?)\s+\]/g, (_, items: string) => `[${items.replace(/\s+/g, ' ')}]`)}\n`;

const VITEST_CONFIG = `// The config of \`kubeproof test\`. Paths are relative to the package's folder.
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['${TEST_FOLDER}/**/*.{${TEST_ENDINGS.join()}}.{${EXTENSIONS.join()}}'],
  },
});
`;

export function runnerConfig({ runner, typescript }: Choices): [path: string, text: string] {
  const mocharc = {
    recursive: true,
    extension: EXTENSIONS,
    // Node 20 cannot load TypeScript, and later ones only a part of it.
    ...(typescript && { import: 'tsx' }),
  };
  return [`${TEST_FOLDER}/${RUNNER_CONFIGS[runner][0]}`, runner === 'mocha' ? asJson(mocharc) : VITEST_CONFIG];
}

/** The project's own may be for a browser or for CommonJS, or leave this folder out. */
export function tsconfig(): [path: string, text: string] {
  const compilerOptions = {
    target: 'es2022',
    module: 'nodenext',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  };
  return [`${TEST_FOLDER}/tsconfig.json`, asJson({ compilerOptions, include: ['.', '../kubeproof.config.*'] })];
}

const SETTINGS = `{
  // The cluster that the tests run on, such as { kubernetes: '1.33', config: 'three-node' }.
  cluster: {},
  // To install the system under test once for all tests:
  // async setup(cluster) {
  //   const ns = await cluster.createNamespace({ prefix: 'system' });
  //   await ns.applyFile('deploy');
  // },
}`;

export function projectConfig(choices: Choices): [path: string, text: string] {
  const text = choices.typescript
    ? `import type { KubeproofConfig } from 'kubeproof';\n\nexport default ${SETTINGS} satisfies KubeproofConfig;\n`
    : `/** @type {import('kubeproof').KubeproofConfig} */\nexport default ${SETTINGS};\n`;
  return [`kubeproof.config.${extensionOf(choices)}`, text];
}

/** Majors that run on every Node that kubeproof does. Vitest 5 also ends its workers at Ctrl-C, before they clean up. */
export function packagesFor({ runner, typescript }: Choices): Record<string, string> {
  return {
    ...(runner === 'mocha' ? { mocha: '^12.0.0', chai: '^6.0.0' } : { vitest: '^4.0.0' }),
    ...(typescript && { typescript: '^5.9.0', '@types/node': `^${parseInt(process.versions.node)}.0.0` }),
    ...(typescript && runner === 'mocha' && { tsx: '^4.20.0', '@types/mocha': '^10.0.0', '@types/chai': '^5.0.0' }),
  };
}
