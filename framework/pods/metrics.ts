export interface MetricSample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

export interface Metrics {
  samples: MetricSample[];
  /** The total of the samples with this name and these labels; 0 if there are none, as for a counter not yet used. */
  sum(name: string, labels?: Record<string, string>): number;
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const SAMPLE = new RegExp(String.raw`^([a-zA-Z_:][\w:]*)\s*(?:\{((?:[^"}]|${QUOTED})*)\})?\s+(\S+)(?:\s+-?\d+)?$`);
const LABEL = new RegExp(String.raw`(\w+)\s*=\s*(${QUOTED})`, 'g');

/** Reads Prometheus' text format. */
export function parseMetrics(text: string): Metrics {
  const lines = text.split('\n').map((line) => line.trim());
  const samples = lines.filter((line) => line && !line.startsWith('#')).map(parseSample);
  const sum: Metrics['sum'] = (name, labels = {}) =>
    samples
      .filter(
        (sample) => sample.name === name && Object.entries(labels).every(([k, v]) => (sample.labels[k] ?? '') === v),
      )
      .reduce((total, { value }) => total + value, 0);
  return { samples, sum };
}

function parseSample(line: string): MetricSample {
  const [, name, labelText = '', valueText = ''] = SAMPLE.exec(line) ?? [];
  const value = Number(valueText.replace(/inf$/i, 'Infinity'));
  if (name === undefined || (Number.isNaN(value) && !/^nan$/i.test(valueText))) {
    throw new Error(`the answer is not in Prometheus' text format: ${line.slice(0, 120)}`);
  }
  const labels = [...labelText.matchAll(LABEL)].map(([, label = '', quoted = '']): [string, string] => [
    label,
    quoted.slice(1, -1).replace(/\\(.)/g, (_, escaped: string) => (escaped === 'n' ? '\n' : escaped)),
  ]);
  return { name, labels: Object.fromEntries(labels), value };
}
