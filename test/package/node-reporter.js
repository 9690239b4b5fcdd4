/** A reporter for node:test that prints a line of JSON for each result. */
export default async function* report(events) {
  for await (const { type, data } of events) {
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    const status = data.skip ? 'skipped' : type === 'test:pass' ? 'passed' : 'failed';
    const { error } = data.details;
    yield `${JSON.stringify({ title: data.name, status, message: data.skip ?? error?.cause?.message ?? error?.message ?? '' })}\n`;
  }
}
