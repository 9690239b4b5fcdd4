import { SetupError } from '../text/index.js';

export const defaultKubernetes = '1.34.3';

export const toolVersions = { kind: '0.31.0', kubectl: '1.34.3', helm: '3.19.0' } as const;

export type ToolName = keyof typeof toolVersions;

export const toolNames = Object.keys(toolVersions) as ToolName[];

/** Accepts `1.34.3` and `v1.34.3`. */
export function parseKubernetesVersion(text: string): string {
  const version = /^v?(1\.\d+\.\d+)$/.exec(String(text).trim())?.[1];
  if (version) return version;
  throw new SetupError(`"${text}" is not a Kubernetes version`, `give all three numbers, as in ${defaultKubernetes}`);
}

/** The SHA-256 of each download. */
export const checksums: Record<ToolName, Record<string, string>> = {
  kind: {
    'linux-amd64': 'eb244cbafcc157dff60cf68693c14c9a75c4e6e6fedaf9cd71c58117cb93e3fa',
    'linux-arm64': '8e1014e87c34901cc422a1445866835d1e666f2a61301c27e722bdeab5a1f7e4',
    'darwin-amd64': 'a8b3cf77b2ad77aec5bf710d1a2589d9117576132af812885cad41e9dede4d4e',
    'darwin-arm64': '88bf554fe9da6311c9f8c2d082613c002911a476f6b5090e9420b35d84e70c5c',
  },
  kubectl: {
    'linux-amd64': 'ab60ca5f0fd60c1eb81b52909e67060e3ba0bd27e55a8ac147cbc2172ff14212',
    'linux-arm64': '46913a7aa0327f6cc2e1cc2775d53c4a2af5e52f7fd8dacbfbfd098e757f19e9',
    'darwin-amd64': '657afbd0e653c4ce3af1b5a645a4eaba282cf8eb2bcda7191ff60866e50e4d7f',
    'darwin-arm64': 'e51367d2107d605f4edd7c2fb25897b0c0695a7de1a9f9d04cd6c9356b890b14',
  },
  helm: {
    'linux-amd64': 'a7f81ce08007091b86d8bd696eb4d86b8d0f2e1b9f6c714be62f82f96a594496',
    'linux-arm64': '440cf7add0aee27ebc93fada965523c1dc2e0ab340d4348da2215737fc0d76ad',
    'darwin-amd64': '09a108c0abda42e45af172be65c49125354bf7cd178dbe10435e94540e49c7b9',
    'darwin-arm64': '31513e1193da4eb4ae042eb5f98ef9aca7890cfa136f4707c8d4f70e2115bef6',
  },
};
