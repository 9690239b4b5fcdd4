// Bugs that only a race shows, each planted in a copy of the operator example.
const RECONCILE = 'src/reconcile.ts';
const APPLY = '  await K8s(kind.ConfigMap).Apply(invoiceOf(order));\n';
const DELETE = '  await K8s(kind.ConfigMap).Delete(invoiceOf(order));\n';
const END_OF_CANCEL = "    { op: 'remove', path },\n  ]);\n";

const search = /whatever befalls the reconciler/;
const ordinary = [/gets a class/, /is denied/, /follows its changes/, /takes its invoice/];
const LEAK = String.raw`order=o[^]*none left`;

export default [
  {
    name: 'a duplicate after a crash',
    // The server names the invoice, and only the operator's memory knows that it has tried to make one.
    edits: [
      [
        RECONCILE,
        'async function bill(',
        `const tried = new Set();
        const invoicesOf = async ({ metadata }) =>
          (await K8s(kind.ConfigMap).InNamespace(metadata.namespace).WithLabel('order', metadata.name).Get()).items;
        async function bill(`,
      ],
      [
        RECONCILE,
        APPLY,
        `const { metadata: { name: prefix, ...rest }, data } = invoiceOf(order);
        const [made] = order.status || tried.has(order.metadata.uid) ? await invoicesOf(order) : [];
        tried.add(order.metadata.uid);
        if (made) await K8s(kind.ConfigMap).Apply({ metadata: { ...rest, name: made.metadata.name }, data }, { force: true });
        else await K8s(kind.ConfigMap).Create({ metadata: { ...rest, generateName: prefix + '-' }, data });`,
      ],
      [RECONCILE, DELETE, 'for (const invoice of await invoicesOf(order)) await K8s(kind.ConfigMap).Delete(invoice);'],
    ],
    passes: ordinary,
    expect: [{ title: search, finding: /killed after its POST of configmaps\/o-invoice.*expected 1 invoice, found 2/ }],
  },
  {
    name: 'a finalizer that goes too early',
    edits: [
      [RECONCILE, DELETE, ''],
      [RECONCILE, END_OF_CANCEL, END_OF_CANCEL + DELETE],
    ],
    passes: ordinary,
    expect: [{ title: search, finding: new RegExp(`killed after its PATCH of orders/o .*${LEAK}`) }],
  },
  {
    name: 'an action on a stale cache',
    // It deletes only the invoices that its watch has shown it.
    edits: [
      [RECONCILE, 'async function bill(', 'export const seen = new Set();\nasync function bill('],
      [RECONCILE, DELETE, `if (seen.has(namespace + '/' + name)) ${DELETE}`],
      ['src/main.ts', 'import { reconcile }', "import { kind } from 'pepr';\nimport { reconcile, seen }"],
      [
        'src/main.ts',
        'const { When, Store } = orders;',
        `const { When, Store } = orders;
        When(kind.ConfigMap).IsCreatedOrUpdated().WithLabel('order')
          .Watch(({ metadata }) => void seen.add(metadata.namespace + '/' + metadata.labels.order));`,
      ],
    ],
    passes: ordinary,
    expect: [{ title: search, finding: new RegExp(`watch of configmaps.*${LEAK}`) }],
  },
  { name: 'the correct operator', edits: [], repeat: 5, passes: [...ordinary, search], expect: [] },
];
