// @ts-check
(() => {
  "use strict";
  // Text from the binary reaches the page only through textContent and title.
  const TEXT_FIELDS = ["name", "signature", "template", "arch", "file", "limit"];
  const FIELDS = [...TEXT_FIELDS, "registers", "stack", "stores", "loads", "smem", "constant", "local", "code", "occupancy", "block"];
  const PAGE = 200;
  const BARS = 8;

  /** @typedef {Record<string, any>} Kernel An unknown figure is null. */

  /** @type {(id: string) => any} */
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  /** @type {Kernel[]} */
  const kernels = data.rows.map((/** @type {any[]} */ row) =>
    Object.fromEntries(FIELDS.map((field, i) => [field, i < TEXT_FIELDS.length ? data.strings[row[i]] : row[i]])));

  const COLUMNS = [
    ["name", "Kernel"], ["arch", "Arch"], ["registers", "Regs"], ["stack", "Stack"], ["stores", "Spills"],
    ["smem", "Shared"], ["constant", "Const"], ["local", "Local"], ["code", "Code"],
    ["occupancy", "Occupancy"], ["limit", "Limit"],
  ];
  if (kernels.some((k) => k.file !== kernels[0].file)) COLUMNS.push(["file", "File"]);

  /** @type {(tag: string, text?: string, className?: string) => HTMLElement} */
  const element = (tag, text = "", className = "") => Object.assign(document.createElement(tag), { textContent: text, className });
  /** @type {(n: number) => string} */
  const count = new Intl.NumberFormat("en-US").format;
  /** @type {(a: string, b: string) => number} */
  const naturally = new Intl.Collator("en", { numeric: true }).compare;
  /** @type {(k: Kernel) => boolean} */
  const spills = (k) => k.stores > 0 || k.loads > 0;

  /** @param {number} n */
  function bytes(n) {
    const unit = Math.min(3, Math.floor(Math.log2(Math.max(n, 1)) / 10));
    return `${(n / 1024 ** unit).toFixed(unit ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][unit]}`;
  }

  /** @type {(list: Kernel[], group: (k: Kernel) => string, value: (k: Kernel) => number) => [string, number][]} */
  function sums(list, group, value) {
    const totals = new Map();
    for (const k of list) totals.set(group(k), (totals.get(group(k)) ?? 0) + value(k));
    return [...totals].sort((a, b) => b[1] - a[1]);
  }

  /** @type {(id: string, rows: [string, number][], format: (n: number) => string, shorten?: (label: string) => string) => void} */
  function drawBars(id, rows, format, shorten = (label) => label) {
    const shown = rows.slice(0, rows.length > BARS + 1 ? BARS : BARS + 1);
    const rest = rows.slice(shown.length);
    byId(id).replaceChildren(...shown.flatMap(([label, value]) => {
      const bar = element("i");
      bar.style.width = `${100 * value / (rows[0][1] || 1)}%`;
      return [Object.assign(element("span", shorten(label)), { title: label }), bar, element("span", format(value))];
    }));
    if (rest.length) {
      const blank = element("i");
      blank.style.visibility = "hidden";
      byId(id).append(element("span", `${count(rest.length)} more`, "note"), blank, element("span", format(rest.reduce((sum, row) => sum + row[1], 0))));
    }
  }

  /** @type {(id: string, values: (number | null)[], edges: number[]) => void} */
  function drawHistogram(id, values, edges) {
    const counts = edges.map(() => 0);
    for (const value of values) if (value !== null) counts[edges.findIndex((edge) => value <= edge)]++;
    byId(id).replaceChildren(...counts.map((n, i) => {
      const column = element("div");
      const bar = element("i");
      bar.style.height = `${1 + 96 * n / Math.max(1, ...counts)}px`;
      column.append(element("span", n ? count(n) : ""), bar, element("span", `≤${edges[i]}`));
      return column;
    }));
  }

  /** @param {Kernel[]} list */
  function drawSummary(list) {
    const spilling = list.filter(spills).length;
    const unknown = list.filter((k) => k.stores === null).length;
    const images = (data.images ?? []).filter((/** @type {Kernel} */ image) => !byId("arch").value || image.arch === byId("arch").value);
    const total = (/** @type {Kernel[]} */ items, /** @type {string} */ field) => items.reduce((sum, item) => sum + item[field], 0);
    byId("tiles").replaceChildren(...[
      [count(list.length), "kernels"],
      [count(new Set(list.map((k) => k.arch)).size), "architectures"],
      [bytes(total(list, "code")), "of machine code"],
      [bytes(total(images, "stored_bytes")), "stored, all cubins and PTX"],
      [unknown && !spilling ? "?" : count(spilling), unknown ? `spill; ${count(unknown)} unknown` : "spill", spilling ? "bad" : ""],
    ].map(([value, label, className]) => {
      const tile = element("div", label);
      tile.prepend(element("b", value, className));
      return tile;
    }));
    drawBars("by-arch", sums(list, (k) => k.arch, (k) => k.code), bytes);
    drawBars("by-template", sums(list, (k) => k.template, (k) => k.code), bytes, (name) => name.split("::").slice(-2).join("::"));
    drawBars("by-file", sums(list, (k) => k.file, (k) => k.code), bytes, baseName);
    drawBars("limits", sums(list, (k) => k.occupancy === 100 ? "nothing" : k.limit || "unknown", () => 1), count);
    drawHistogram("registers", list.map((k) => k.registers), [16, 32, 48, 64, 96, 128, 168, 255]);
    drawHistogram("occupancy", list.map((k) => k.occupancy), [12.5, 25, 37.5, 50, 62.5, 75, 87.5, 100]);
  }

  /** @type {(path: string) => string} */
  const baseName = (path) => path.replace(/.*[/\\]/, "");

  /** @type {(k: Kernel, field: string) => HTMLElement} */
  function cell(k, field) {
    const value = k[field];
    if (field === "name") {
      const details = element("details");
      details.append(element("summary", value), element("div", k.signature));
      const td = element("td", "", "text name");
      td.append(details);
      return td;
    }
    if (field === "file") return Object.assign(element("td", baseName(value), "text file"), { title: value });
    if (TEXT_FIELDS.includes(field)) return element("td", field === "limit" && k.occupancy === 100 ? "" : value, "text");
    if (value === null) return Object.assign(element("td", "?", "quiet"), { title: "unknown" });
    if (field === "occupancy") return Object.assign(element("td", `${Math.round(value)}%`), { title: `with blocks of ${k.block} threads` });
    if (field === "stores" && spills(k)) return element("td", `${count(k.stores)} / ${count(k.loads)}`, "bad");
    return element("td", count(value), value === 0 ? "quiet" : "");
  }

  let selected = kernels;
  let limit = PAGE;
  let sortField = "";
  let direction = 1;

  function drawTable() {
    byId("kernels").replaceChildren(...selected.slice(0, limit).map((k) => {
      const row = element("tr");
      row.append(...COLUMNS.map(([field]) => cell(k, field)));
      return row;
    }));
    byId("shown").textContent = `${count(Math.min(limit, selected.length))} of ${count(selected.length)} shown.`;
    byId("more").hidden = limit >= selected.length;
  }

  function select() {
    const text = byId("search").value.trim().toLowerCase();
    const arch = byId("arch").value;
    const onlySpilling = byId("spilling").checked;
    const matching = new Set(data.strings.filter((/** @type {string} */ s) => s.toLowerCase().includes(text)));
    selected = kernels.filter((k) => (!arch || k.arch === arch) && (!onlySpilling || spills(k)) && (matching.has(k.signature) || matching.has(k.file)));
    limit = PAGE;
    drawSummary(selected);
    drawTable();
  }

  /** @type {(field: string, heading: HTMLElement) => void} */
  function sortBy(field, heading) {
    const text = TEXT_FIELDS.includes(field);
    direction = field === sortField ? -direction : text || field === "occupancy" ? 1 : -1;
    sortField = field;
    kernels.sort(({ [field]: a }, { [field]: b }) =>
      a === b ? 0 : a === null ? 1 : b === null ? -1 : direction * (text ? naturally(a, b) : a - b));
    for (const other of byId("headings").children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    select();
  }

  for (const [field, label] of COLUMNS) {
    const heading = element("th", "", TEXT_FIELDS.includes(field) ? "text" : "");
    const button = Object.assign(element("button", label), { id: `sort-${field}` });
    button.addEventListener("click", () => sortBy(field, heading));
    heading.append(button);
    byId("headings").append(heading);
  }
  for (const arch of [...new Set(kernels.map((k) => k.arch))].sort(naturally)) byId("arch").append(element("option", arch));
  for (const id of ["search", "arch", "spilling"]) byId(id).addEventListener("input", select);
  byId("more").addEventListener("click", () => {
    limit += 5 * PAGE;
    drawTable();
  });
  select();
})();
