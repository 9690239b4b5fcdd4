import { KeyObject, webcrypto } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { makeTempFolder } from '../os/index.js';
import { currentScope } from '../scope/index.js';
import { checkArguments, is } from '../text/index.js';
import type { Namespace } from './namespace.js';
import { aNamespace } from './parameters.js';

/** A certificate that `createServingCertificate` stored. */
export interface ServingCertificate {
  /** A Secret with `tls.crt` and `tls.key`, for the server to mount. */
  secretName: string;
  /** For the `caBundle` of a webhook, an APIService or a CRD's conversion. */
  caBundle: string;
  /** In PEM, for a server on this machine behind `exposeHost`. */
  cert: string;
  /** Its private key, in PEM. */
  key: string;
  /** A private folder with those two as `tls.crt` and `tls.key`. It is removed when the test ends. */
  folder: string;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY = 86_400_000;

/** A self-signed certificate, in PEM. It is valid from yesterday, since a node's clock may be behind. */
export async function selfSigned(hosts: string[]): Promise<{ cert: string; key: string }> {
  const x509 = await import('@peculiar/x509');
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: 'CN=kubeproof',
    notBefore: new Date(Date.now() - DAY),
    notAfter: new Date(Date.now() + 7 * DAY),
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${certificate.toString('pem')}\n`, key };
}

/** Stores a certificate with which a Service of this name can answer the API server. */
export async function createServingCertificate(ns: Namespace, service: string): Promise<ServingCertificate> {
  checkArguments('createServingCertificate', arguments, { ns: aNamespace, service: is.name });
  const host = `${service}.${ns.name}.svc`;
  const { cert, key } = await selfSigned([host, `${host}.cluster.local`]);
  const secretName = `${service}-tls`;
  const caBundle = Buffer.from(cert).toString('base64');
  await ns.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: secretName },
    type: 'kubernetes.io/tls',
    data: { 'tls.crt': caBundle, 'tls.key': Buffer.from(key).toString('base64') },
  });
  const folder = makeTempFolder();
  currentScope().defer(`remove the files of ${secretName}`, () => rm(folder, { recursive: true, force: true }));
  await writeFile(join(folder, 'tls.crt'), cert);
  await writeFile(join(folder, 'tls.key'), key, { mode: 0o600 });
  return { secretName, caBundle, cert, key, folder };
}
