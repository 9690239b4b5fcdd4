import { createHash } from 'node:crypto';
import { markup, Markup, printable, redact } from '../../text/index.js';
import { htmlPage, viewerFile } from '../artifacts.js';
import type { Trace } from './model.js';

// Names, and the viewer's own vocabulary, which must survive a password such as "ready".
const spared = new Set(['name', 'place', 'kind', 'rule', 'report', 'tone', 'type']);

function clean(key: string, value: unknown): unknown {
  return typeof value === 'string' ? printable(spared.has(key) ? value : redact(value)) : value;
}

/** One file that needs no network, and whose policy lets it reach none and run no script but ours. */
export function tracePage(trace: Trace): string {
  const script = viewerFile('trace.js');
  const hash = createHash('sha256').update(script).digest('base64');
  const data = JSON.stringify({
    ...(JSON.parse(JSON.stringify(trace, clean)) as Trace),
    title: trace.title.map(printable),
  });
  const body = markup`<body>
<noscript>The timeline needs JavaScript. The test failed with: <pre>${redact(trace.error)}</pre></noscript>
<script type="application/json" id="trace">${new Markup(data.replaceAll('<', '\\u003c'))}</script>
<script>${new Markup(script)}</script>
</body>`;
  return htmlPage(`${trace.title.join(' › ')} · kubeproof trace`, 'trace.css', body, `; script-src 'sha256-${hash}'`);
}
