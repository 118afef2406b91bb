// Searching, sorting and shortening the tables. Each `tbody` is one group, such as a kernel with its variants.

/** How many groups a table shows until the reader asks for all of them. */
const SHOWN_AT_FIRST = 15;
/** Hiding only a few would save nothing. */
const FEWEST_HIDDEN = 5;

const searchBox = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const tables = [...document.querySelectorAll("table")];

/** Whether `text` has every word of the search box, in any letter case. */
function matches(/** @type {string} */ text) {
    const words = searchBox.value.toLowerCase().split(/\s+/);
    return words.every((word) => text.toLowerCase().includes(word));
}

/** @type {(row: Element) => string} */
const nameOf = (row) => row.querySelector(".name")?.textContent ?? "";

/** @type {(group: HTMLTableSectionElement) => HTMLTableRowElement[]} */
const variantsOf = (group) => [...group.rows].filter((row) => row.classList.contains("variant"));

/** Whether `group` matches the search. If only some of its variants do, they are shown beneath it. */
function searchIn(/** @type {HTMLTableSectionElement} */ group) {
    const [name, variants] = [nameOf(group), variantsOf(group)];
    for (const variant of variants) variant.hidden = !matches(`${name} ${nameOf(variant)}`);
    const byVariant = !matches(name) && variants.some((variant) => !variant.hidden);
    group.classList.toggle("found-by-variant", byVariant);
    return byVariant || matches(name);
}

/** Shows the first groups that match the search, and says how many others there are. */
function update(/** @type {HTMLTableElement} */ table) {
    const listing = /** @type {HTMLElement} */ (table.closest(".listing"));
    const more = /** @type {HTMLButtonElement} */ (listing.querySelector(".more"));
    const found = [...table.tBodies].filter(searchIn);
    more.hidden = found.length < SHOWN_AT_FIRST + FEWEST_HIDDEN;
    const shown = new Set(
        more.hidden || more.ariaExpanded === "true" ? found : found.slice(0, SHOWN_AT_FIRST),
    );
    for (const group of table.tBodies) group.hidden = !shown.has(group);
    more.textContent = shown.size < found.length ? `Show all ${found.length}` : "Show fewer";
    const count = /** @type {HTMLOutputElement} */ (listing.querySelector("output"));
    count.value = searchBox.value.trim() && `${found.length} of ${table.tBodies.length} match.`;
}

/**
 * Sorts by the column of `title`: names upward and figures downward, or the other way on a second click.
 * @type {(table: HTMLTableElement, title: HTMLTableCellElement) => void}
 */
function sort(table, title) {
    const column = title.cellIndex;
    const ascending = title.ariaSort ? title.ariaSort === "descending" : column === 0;
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    title.ariaSort = ascending ? "ascending" : "descending";
    const direction = ascending ? 1 : -1;
    const { compare } = new Intl.Collator("en", { numeric: true });
    /** @type {(left: HTMLTableRowElement, right: HTMLTableRowElement) => number} */
    const order = (left, right) => {
        const [one, other] = [left.cells[column], right.cells[column]];
        if (column === 0) return direction * compare(nameOf(one), nameOf(other));
        const [first, second] = [one.dataset.value, other.dataset.value];
        // A missing figure is not 0, so it goes last in both directions.
        if (!first || !second) return Number(!first) - Number(!second);
        return direction * (Number(first) - Number(second));
    };
    table.append(...[...table.tBodies].sort((left, right) => order(left.rows[0], right.rows[0])));
    for (const group of table.tBodies) group.rows[0].after(...variantsOf(group).sort(order));
    update(table);
}

document.body.classList.add("shortened");
for (const table of tables) {
    for (const title of table.tHead?.rows[0].cells ?? []) {
        const button = document.createElement("button");
        button.append(...title.childNodes);
        button.addEventListener("click", () => sort(table, title));
        title.append(button);
    }
    const more = /** @type {HTMLButtonElement} */ (table.closest(".listing")?.querySelector(".more"));
    more.addEventListener("click", () => {
        more.ariaExpanded = String(more.ariaExpanded !== "true");
        update(table);
    });
    update(table);
}
searchBox.addEventListener("input", () => {
    tables.forEach(update);
    document.dispatchEvent(new CustomEvent("searched", { detail: matches }));
});
