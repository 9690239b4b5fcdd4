// Chooses the proxy for an API server as kubectl does: the cluster's proxy-url, or else Go's reading of HTTPS_PROXY,
// HTTP_PROXY and NO_PROXY.
import { BlockList, isIP } from 'node:net';
import { rememberSecret } from '../text/index.js';
import { LoginError } from './errors.js';

const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

function isInRange(host: string, address: string, bits: number): boolean {
  if (!isIP(host) || !isIP(address) || bits > (isIP(address) === 6 ? 128 : 32)) return false;
  const range = new BlockList();
  range.addSubnet(address, bits, familyOf(address));
  return range.check(host, familyOf(host));
}

/** Whether one entry of NO_PROXY covers the host. */
function exempts(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, address, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (address) return isInRange(host, address, Number(bits));
  const [, name = entry, onlyPort] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && onlyPort !== port) return false;
  if (isIP(name)) return isInRange(host, name, isIP(name) === 6 ? 128 : 32);
  if (!name || isIP(host)) return false;
  // With a leading dot, only names below the domain.
  return /^\*?\./.test(name) ? host.endsWith(name.replace(/^\*/, '')) : host === name || host.endsWith(`.${name}`);
}

function proxyUrl(text: string, source: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^(https?|socks5h?):$/.test(url.protocol)) {
    throw new LoginError(
      `${source} is not the URL of a proxy`,
      'give one that starts with http://, https:// or socks5://',
    );
  }
  if (url.password) rememberSecret(url.password);
  // Go lets a SOCKS proxy resolve the name.
  return new URL(url.href.replace(/^socks5:/, 'socks5h:'));
}

export function proxyFor(server: URL, configured?: string, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  if (configured) return proxyUrl(configured, "the kubeconfig's proxy-url");
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const [name, usualPort] = server.protocol === 'https:' ? ['HTTPS_PROXY', '443'] : ['HTTP_PROXY', '80'];
  const proxy = read(name);
  const host = server.hostname.replace(/^\[|\]$/g, '');
  if (!proxy || host === 'localhost') return undefined;
  const entries = [...NEVER_PROXIED, ...read('NO_PROXY').toLowerCase().split(',')];
  if (entries.some((entry) => exempts(entry.trim(), host, server.port || usualPort))) return undefined;
  return proxyUrl(proxy.includes('://') ? proxy : `http://${proxy}`, name);
}
