import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { packagePath } from '../../os/index.js';
import { markup, Markup, printable, redact } from '../../text/index.js';
import type { Trace } from './model.js';

// Names, and the viewer's own vocabulary, which must survive a password such as "ready".
const spared = new Set(['name', 'place', 'kind', 'rule', 'report', 'tone', 'type']);

function clean(key: string, value: unknown): unknown {
  return typeof value === 'string' ? printable(spared.has(key) ? value : redact(value)) : value;
}

/** One file that needs no network, and whose policy lets it reach none and run no script but ours. */
export function tracePage(trace: Trace): string {
  const asset = (name: string) => readFileSync(packagePath('dist/viewer', name), 'utf8');
  const script = asset('trace.js');
  const hash = createHash('sha256').update(script).digest('base64');
  const data = JSON.stringify({
    ...(JSON.parse(JSON.stringify(trace, clean)) as Trace),
    title: trace.title.map(printable),
  });
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${hash}'">
<title>${trace.title.join(' › ')} · kubeproof trace</title>
<style>${new Markup(asset('trace.css'))}</style>
<body>
<noscript>The timeline needs JavaScript. The test failed with: <pre>${redact(trace.error)}</pre></noscript>
<script type="application/json" id="trace">${new Markup(data.replaceAll('<', '\\u003c'))}</script>
<script>${new Markup(script)}</script>
</body>
</html>
`.source;
}
