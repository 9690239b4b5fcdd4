import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { packagePath } from '../../os/index.js';
import { markup, Markup, printable, redact } from '../../text/index.js';
import type { Trace } from './model.js';

// The viewer's own vocabulary, which must survive a password such as "ready".
const keywords = new Set(['tone', 'type']);

function clean(key: string, value: unknown): unknown {
  return typeof value === 'string' && !keywords.has(key) ? redact(printable(redact(value))) : value;
}

/** One file that needs no network, and whose policy lets it reach none and run no script but ours. */
export function tracePage(trace: Trace): string {
  const asset = (name: string) => readFileSync(packagePath('dist/viewer', name), 'utf8');
  const script = asset('trace.js');
  const hash = createHash('sha256').update(script).digest('base64');
  const data = JSON.stringify(trace, clean).replaceAll('<', '\\u003c');
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${hash}'">
<title>${redact(trace.title.join(' › '))} · kubeproof trace</title>
<style>${new Markup(asset('trace.css'))}</style>
<body>
<noscript>The timeline needs JavaScript. The test failed with: <pre>${redact(trace.error)}</pre></noscript>
<script type="application/json" id="trace">${new Markup(data)}</script>
<script>${new Markup(script)}</script>
</body>
</html>
`.source;
}
