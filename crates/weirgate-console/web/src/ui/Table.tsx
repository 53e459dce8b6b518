import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { byName, count } from "../format";
import { useParam } from "../location";

export interface Column<T> {
  title: string;
  cell: (row: T) => ComponentChildren;
  /** Makes the column sortable. Numbers start from the largest, and texts from A. */
  order?: (row: T) => number | string;
  /** Only `text` wraps. */
  kind?: "number" | "tools" | "text";
}

interface Props<T> {
  /** Also names the link's parameter for the order. */
  id: string;
  columns: Column<T>[];
  rows: readonly T[];
  rowKey: (row: T) => string | number;
  /** How many rows are drawn at first. */
  page?: number;
}

function sorted<T>(rows: readonly T[], order: Column<T>["order"], sign: number): readonly T[] {
  if (!order) return rows;
  return rows.toSorted((first, second) => {
    const [a, b] = [order(first), order(second)];
    return sign * (typeof a === "string" ? byName(a, String(b)) : Number(b) - a);
  });
}

export function Table<T>({ id, columns, rows, rowKey, page = 50 }: Props<T>): JSX.Element {
  const [sort, setSort] = useParam(`${id}-by`);
  const [shown, setShown] = useState(page);
  const name = (column: Column<T>): string => column.title.toLowerCase();
  const by = columns.find((column) => column.order && name(column) === sort.replace(/^-/, ""));
  const isReversed = sort.startsWith("-");
  const direction = (by?.kind === "number") === isReversed ? "ascending" : "descending";
  const cycle = (column: Column<T>): void => setSort(column !== by ? name(column) : isReversed ? "" : `-${sort}`);
  return (
    <div class="table">
      <table aria-label={id}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} class={column.kind} aria-sort={column === by ? direction : undefined}>
                {column.order ? (
                  <button type="button" onClick={() => cycle(column)}>
                    {column.title}
                  </button>
                ) : (
                  <span class={column.kind === "tools" ? "unseen" : undefined}>{column.title}</span>
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {sorted(rows, by?.order, isReversed ? -1 : 1)
            .slice(0, shown)
            .map((row) => (
              <tr key={rowKey(row)}>
                {columns.map((column) => (
                  <td key={column.title} class={column.kind}>
                    {column.cell(row)}
                  </td>
                ))}
              </tr>
            ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button type="button" class="plain more" onClick={() => setShown(shown * 4)}>
          Show more ({count(shown)} of {count(rows.length)})
        </button>
      )}
    </div>
  );
}
