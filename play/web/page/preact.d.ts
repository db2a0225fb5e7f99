// preact.js is dist/preact.module.js of Preact 10.29.8, unchanged: see preact-licence.txt.
// These are the two functions that the page uses.

export type VNode = { type: unknown };
export type Child = VNode | string | number | boolean | null | undefined | Child[];

export function h(tag: string, props: Record<string, unknown>, ...children: Child[]): VNode;
export function render(child: Child, parent: Element): void;
