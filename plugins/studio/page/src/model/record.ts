// A hub's record, which is XML, as the values of its model's fields.

export interface HubField {
  /** From the record down, such as `Sizes/Size`. */
  path: string;
  type: string;
  required: boolean;
  many: boolean;
  key: boolean;
}

export type Values = Map<string, string[]>;

const parse = (xml: string): Element => new DOMParser().parseFromString(xml, "text/xml").documentElement;
const childrenNamed = (parent: Element, name: string): Element[] =>
  [...parent.children].filter(({ localName }) => localName === name);
const elementsAt = (root: Element, path: string): Element[] =>
  path.split("/").reduce((parents, name) => parents.flatMap((parent) => childrenNamed(parent, name)), [root]);

export function readRecord(xml: string, fields: HubField[]): Values {
  const root = parse(xml);
  return new Map(
    fields.map(({ path }) => [path, elementsAt(root, path).map((element) => element.textContent ?? "")]),
  );
}

/** `xml` with the values that differ. A value that has been emptied goes. The hub puts the fields in its model's order. */
export function writeRecord(xml: string, values: Values): string {
  const root = parse(xml);
  const append = (parent: Element, name: string) =>
    parent.appendChild(root.ownerDocument.createElementNS(parent.namespaceURI, name));
  const create = (names: string[]) => {
    const parent = names
      .slice(0, -1)
      .reduce((above, name) => childrenNamed(above, name).at(-1) ?? append(above, name), root);
    return append(parent, names.at(-1) ?? "");
  };
  for (const [path, texts] of values) {
    const elements = elementsAt(root, path);
    for (const [position, text] of texts.entries()) {
      const element = elements[position];
      if (text === (element?.textContent ?? "")) continue;
      if (text) (element ?? create(path.split("/"))).textContent = text;
      else element?.remove();
    }
  }
  return new XMLSerializer().serializeToString(root);
}
