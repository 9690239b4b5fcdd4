// Reads objects' names out of bodies in JSON and protobuf, and nothing else. The bytes are passed on as they came, so a
// body that cannot be read, such as one in CBOR, only stays nameless.
//
// Protobuf needs no schema for this. A body is "k8s\0" and an envelope whose field 2 is the object, and field 1 of every
// object is its metadata. A watch is frames with a length of four bytes, each holding a type and such a body.
import type { KubernetesObject } from '@kubernetes/client-node';

export interface Names {
  name?: string;
  generateName?: string;
  namespace?: string;
}

type EventListener = (type: string, object: Names) => void;

const MAGIC = 'k8s\0';

/** The first string, bytes or message with this number. */
function field(message: Buffer | undefined, wanted: number): Buffer | undefined {
  if (!message) return undefined;
  let at = 0;
  const varint = (): number => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = message[at++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (at < message.length) {
    const tag = varint();
    const value = varint();
    if (tag % 8 === 0) continue;
    if (tag % 8 !== 2) return undefined;
    if (tag === wanted * 8 + 2) return message.subarray(at, at + value);
    at += value;
  }
  return undefined;
}

function parsed<T>(json: Buffer): T | undefined {
  try {
    return JSON.parse(json.toString()) as T;
  } catch {
    return undefined;
  }
}

function namesOf(object: KubernetesObject | undefined): Names {
  const { name, generateName, namespace } = object?.metadata ?? {};
  const text = (value: unknown): string | undefined => (typeof value === 'string' && value) || undefined;
  return { name: text(name), generateName: text(generateName), namespace: text(namespace) };
}

export function namesInBody(body: Buffer | undefined): Names {
  if (!body) return {};
  if (body.toString('latin1', 0, MAGIC.length) !== MAGIC) return namesOf(parsed(body));
  const metadata = field(field(body.subarray(MAGIC.length), 2), 1);
  const [name, generateName, namespace] = [1, 2, 3].map((number) => field(metadata, number)?.toString());
  return namesOf({ metadata: { name, generateName, namespace } });
}

/** Far more than the API server stores in one object. */
const LONGEST_EVENT = 16 << 20;

/** Takes the chunks of a watch's answer, and calls `listener` for each whole event. */
export function watchReader(contentType: string, listener: EventListener): ((chunk: Buffer) => void) | undefined {
  const isProtobuf = contentType.includes('protobuf');
  if (!isProtobuf && !contentType.includes('json')) return undefined;

  /** Returns how many bytes the first event took, or 0 if it is not whole yet. */
  function readEvent(bytes: Buffer): number {
    if (isProtobuf) {
      const end = bytes.length < 4 ? Infinity : 4 + bytes.readUInt32BE();
      if (end > bytes.length) return 0;
      const event = bytes.subarray(4, end);
      listener(String(field(event, 1)), namesInBody(field(field(event, 2), 1)));
      return end;
    }
    const end = bytes.indexOf('\n') + 1;
    const event = end > 0 && parsed<{ type: string; object?: KubernetesObject }>(bytes.subarray(0, end));
    if (event) listener(event.type, namesOf(event.object));
    return end;
  }

  let rest: Buffer = Buffer.alloc(0);
  return (chunk) => {
    if (rest.length > LONGEST_EVENT) return;
    rest = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    for (let taken; (taken = readEvent(rest)) > 0;) rest = rest.subarray(taken);
  };
}
