// Every version, digest and checksum that kubeproof pins. Each night scripts/check-versions.js says what is out of date.
import { SetupError } from '../text/index.js';

export const defaultKubernetes = '1.34.3';

export const toolVersions = { kind: '0.31.0', kubectl: '1.34.3', helm: '3.19.0' } as const;

export type ToolName = keyof typeof toolVersions;

export const toolNames = Object.keys(toolVersions) as ToolName[];

/** What `--kubernetes 1.36` means. */
export const patchReleases: Record<string, string> = {
  '1.31': '1.31.4',
  '1.32': '1.32.3',
  '1.33': '1.33.4',
  '1.34': defaultKubernetes,
  '1.35': '1.35.8',
  '1.36': '1.36.4',
  '1.37': '1.37.0',
};

/** Of `kindest/node`, as kind has published them. Any other version is pulled by its tag. */
export const nodeImageDigests: Record<string, string> = {
  '1.34.3': 'sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48',
  '1.35.0': 'sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f',
  '1.35.8': 'sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0',
  '1.36.1': 'sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5',
  '1.36.4': 'sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed',
  '1.37.0': 'sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5',
};

export const minorOf = (version: string): number => Number(version.split('.')[1]);

/** Older kinds write kubeadm's v1beta3, which 1.37 no longer reads. */
export const leastKindFor = (kubernetes: string): string | undefined =>
  minorOf(kubernetes) >= 37 ? '0.32.0' : undefined;

/** Fetched for a Kubernetes that needs it. */
export const newerKind = '0.33.0';

export const isOlder = (version: string, than: string): boolean =>
  version.localeCompare(than, 'en', { numeric: true }) < 0;

/** Accepts `1.34.3`, `v1.34.3`, and `1.34` for its pinned patch release. */
export function parseKubernetesVersion(text: string): string {
  const [, minor = '', patch] = /^v?(1\.\d+)(\.\d+)?$/.exec(text.trim()) ?? [];
  const version = patch ? minor + patch : patchReleases[minor];
  if (version) return version;
  throw new SetupError(
    `"${text}" is not a Kubernetes version${minor && ' with a pinned patch release'}`,
    `give all three numbers, as in ${defaultKubernetes}, or one of ${Object.keys(patchReleases).join(', ')}`,
  );
}

/** The SHA-256 of each download. */
export const checksums: Record<`${ToolName} ${string}`, Record<string, string>> = {
  'kind 0.31.0': {
    'linux-amd64': 'eb244cbafcc157dff60cf68693c14c9a75c4e6e6fedaf9cd71c58117cb93e3fa',
    'linux-arm64': '8e1014e87c34901cc422a1445866835d1e666f2a61301c27e722bdeab5a1f7e4',
    'darwin-amd64': 'a8b3cf77b2ad77aec5bf710d1a2589d9117576132af812885cad41e9dede4d4e',
    'darwin-arm64': '88bf554fe9da6311c9f8c2d082613c002911a476f6b5090e9420b35d84e70c5c',
  },
  'kind 0.33.0': {
    'linux-amd64': 'aee6151561422756b764a4ae28e7f44cda5af5a9eead3cc9985112b1de8d8e0d',
    'linux-arm64': '20022bee6cfcd5086cb7234d218e3454e6090022f2a8f55d1fa7fcf42c3867a2',
    'darwin-amd64': '5a99f26f57246dc9319dd294803313197a0f34d33c525b3ea8b655db5916ece0',
    'darwin-arm64': '0c8c7dbe5e23594a198b786c4bc13dacc101fa6196b0cb0b23a1ca44e61f4b4f',
  },
  'kubectl 1.34.3': {
    'linux-amd64': 'ab60ca5f0fd60c1eb81b52909e67060e3ba0bd27e55a8ac147cbc2172ff14212',
    'linux-arm64': '46913a7aa0327f6cc2e1cc2775d53c4a2af5e52f7fd8dacbfbfd098e757f19e9',
    'darwin-amd64': '657afbd0e653c4ce3af1b5a645a4eaba282cf8eb2bcda7191ff60866e50e4d7f',
    'darwin-arm64': 'e51367d2107d605f4edd7c2fb25897b0c0695a7de1a9f9d04cd6c9356b890b14',
  },
  'helm 3.19.0': {
    'linux-amd64': 'a7f81ce08007091b86d8bd696eb4d86b8d0f2e1b9f6c714be62f82f96a594496',
    'linux-arm64': '440cf7add0aee27ebc93fada965523c1dc2e0ab340d4348da2215737fc0d76ad',
    'darwin-amd64': '09a108c0abda42e45af172be65c49125354bf7cd178dbe10435e94540e49c7b9',
    'darwin-arm64': '31513e1193da4eb4ae042eb5f98ef9aca7890cfa136f4707c8d4f70e2115bef6',
  },
};
