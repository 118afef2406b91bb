// Drawing, zooming and moving the timeline. Times are nanoseconds from its start.

/**
 * @typedef {object} Subject What a bar shows.
 * @property {string} name
 * @property {string} activity
 * @property {string} colour The name of a CSS variable.
 * @property {string} detail
 * @property {boolean} hasRate Whether it is sure to move its bytes.
 * @property {boolean} found Whether it matches the search.
 */
/**
 * @typedef {object} Bar One event, or several that together were `busy` for part of its length.
 * @property {number} start
 * @property {number} length
 * @property {Subject} subject
 * @property {number} amount A launch's number or a transfer's bytes, or 0.
 * @property {number} events
 * @property {number} busy
 * @property {string} colour
 * @property {boolean} mixed Whether some of its events have another subject.
 */

const SHORTEST_VIEW = 100;
const PIXELS_PER_TICK = 120;
/** A bar with less room shows no part of its name. */
const FEWEST_LETTERS = 9;
/** The opacity of what does not match the search. */
const DIMMED = 0.15;

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const [plot, axis, tip, selection] = ["plot", "axis", "tip", "selection"].map(element);
const slider = /** @type {HTMLInputElement} */ (element("position"));

/** @type {{ length: number, names: string[], subjects: [number, string, string, string, boolean][] }} */
const run = JSON.parse(plot.dataset.run ?? "");
/** @type {Subject[]} */
const subjects = run.subjects.map(([name, activity, colour, detail, hasRate]) => {
    return { name: run.names[name], activity, colour, detail, hasRate, found: true };
});
const rows = new Map([...plot.querySelectorAll("canvas")].map((canvas) => [canvas, barsOf(canvas)]));
const view = { start: 0, length: run.length };

/** @type {(canvas: HTMLCanvasElement) => Bar[]} */
function barsOf(canvas) {
    /** @type {number[][]} */
    const packed = JSON.parse(canvas.dataset.bars ?? "");
    let start = 0;
    // `others` is 1 if the bar has other subjects too, and 2 if those took most of its time.
    return packed.map(([delay, length, index, amount, events = 1, busy = length, others = 0]) => {
        start += delay;
        const subject = subjects[index];
        const colour = others > 1 && subject.activity === "kernel" ? "other" : subject.colour;
        return { start, length, subject, amount, events, busy, colour, mixed: others > 0 };
    });
}

/**
 * `value` in the largest of `units` that suits it, with enough digits to show a difference of `step`.
 * @type {(value: number, units: string[], base?: number, step?: number) => string}
 */
function quantity(value, units, base = 1000, step = value / 100) {
    const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(value, 1)) / Math.log2(base)));
    const digits = Math.ceil(Math.log10(base ** power / Math.max(step, 1)) - 1e-9);
    return `${(value / base ** power).toFixed(Math.max(0, digits))} ${units[power]}`;
}

/** @type {(ns: number, step?: number) => string} */
const timeText = (ns, step) => quantity(ns, ["ns", "µs", "ms", "s"], 1000, step);

function drawAxis() {
    const least = Math.max(1, (view.length * PIXELS_PER_TICK) / Math.max(1, axis.clientWidth));
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((multiple) => multiple * decade >= least) ?? 10);
    const ticks = Array.from({ length: Math.ceil(view.length / step) }, (_, index) => {
        const time = (Math.ceil(view.start / step) + index) * step;
        const tick = document.createElement("span");
        tick.textContent = time ? timeText(time, step) : "0";
        tick.style.left = `${(100 * (time - view.start)) / view.length}%`;
        // A label that the edge cut short would read as another number.
        tick.hidden = time + lengthOf(7 * tick.textContent.length + 4) > view.start + view.length;
        return tick;
    });
    axis.replaceChildren(...ticks);
    slider.disabled = view.length >= run.length;
    slider.valueAsNumber = view.start / Math.max(1, run.length - view.length);
    element("shown").textContent =
        `${slider.disabled ? "all" : timeText(view.length)} of ${timeText(run.length)}`;
}

/** @type {(canvas: HTMLCanvasElement, colours: Map<string, string>) => void} */
function drawRow(canvas, colours) {
    const width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = Math.round(canvas.clientHeight * devicePixelRatio);
    Object.assign(canvas, { width, height });
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
    pen.textBaseline = "middle";
    /** @type {Record<"found" | "dimmed", ThinBars>} */
    const thin = { found: new Map(), dimmed: new Map() };
    const scale = width / view.length;
    for (const bar of rows.get(canvas) ?? []) {
        const left = Math.max(0, (bar.start - view.start) * scale);
        if (left > width) break;
        const across = Math.min(width, (bar.start + bar.length - view.start) * scale) - left;
        if (across >= 1) {
            const [x, tall] = [Math.round(left), height * heightFor(bar.busy / bar.length)];
            pen.globalAlpha = bar.subject.found ? 1 : DIMMED;
            pen.fillStyle = colours.get(bar.colour) ?? "";
            pen.fillRect(x, height - tall, Math.round(left + across) - x - Number(across > 5), tall);
            pen.fillStyle = colours.get("on-bar") ?? "";
            if (bar.events === 1) drawName(pen, bar.subject, left, across);
        } else if (across >= 0) {
            const layers = bar.subject.found ? thin.found : thin.dimmed;
            const busy = layers.get(bar.colour) ?? new Float64Array(width);
            layers.set(bar.colour, busy);
            const [x, pixels] = [Math.min(width - 1, Math.floor(left)), Math.max(1, bar.busy) * scale];
            const inNext = across && x + 1 < width ? Math.max(0, left + across - x - 1) / across : 0;
            busy[x] += pixels * (1 - inNext);
            if (inNext) busy[x + 1] += pixels * inNext;
        }
    }
    pen.globalAlpha = DIMMED;
    drawThinBars(pen, thin.dimmed, colours);
    pen.globalAlpha = 1;
    drawThinBars(pen, thin.found, colours);
}

/** The share of a row's height that stands for this share of the time. Even the least stays in sight. */
const heightFor = (/** @type {number} */ busyShare) => 0.25 + 0.75 * Math.min(1, busyShare);

/** @typedef {Map<string, Float64Array>} ThinBars For each colour, the share of each pixel that its bars take. */

/**
 * Stacks the colours in each pixel, by their shares of it.
 * @type {(pen: CanvasRenderingContext2D, thin: ThinBars, colours: Map<string, string>) => void}
 */
function drawThinBars(pen, thin, colours) {
    const { width, height } = pen.canvas;
    const layers = [...thin].sort(([left], [right]) => left.localeCompare(right));
    const totals = new Float64Array(width).map((_, x) => layers.reduce((sum, [, busy]) => sum + busy[x], 0));
    const tops = new Float64Array(width).fill(height);
    for (const [colour, busy] of layers) {
        pen.fillStyle = colours.get(colour) ?? "";
        for (const [x, share] of busy.entries()) {
            if (!share) continue;
            const bottom = Math.round(tops[x]);
            tops[x] -= (height * heightFor(totals[x]) * share) / totals[x];
            pen.fillRect(x, Math.round(tops[x]), 1, bottom - Math.round(tops[x]));
        }
    }
}

/** @type {(pen: CanvasRenderingContext2D, subject: Subject, left: number, across: number) => void} */
function drawName(pen, subject, left, across) {
    const margin = 4 * devicePixelRatio;
    if (across < 6 * margin) return;
    const whole = subject.activity === "range" ? subject.name.replace(/.*\/(?=.)/, "") : subject.name;
    const fitting = Math.floor((whole.length * (across - 2 * margin)) / pen.measureText(whole).width);
    if (fitting < Math.min(whole.length, FEWEST_LETTERS)) return;
    const name = fitting >= whole.length ? whole : `${whole.slice(0, fitting - 2)}…`;
    pen.fillText(name, left + margin, pen.canvas.height / 2 + 1, across - 2 * margin);
}

/** The rows that are in or near the window. A run of many processes has thousands of others. */
const inSight = new Set([...rows.keys()].slice(0, 40));

function draw() {
    const style = getComputedStyle(plot);
    const names = new Set(["on-bar", "other", ...subjects.map((subject) => subject.colour)]);
    const colours = new Map([...names].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    drawAxis();
    for (const canvas of inSight) drawRow(canvas, colours);
}

let frame = 0;

/** Moves the view, within the run. */
function show(start = view.start, length = view.length) {
    view.length = Math.min(run.length, Math.max(SHORTEST_VIEW, length));
    view.start = Math.min(run.length - view.length, Math.max(0, start));
    tip.hidden = true;
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
}

/** Magnifies the view by `factor`, keeping `time` where it is. */
function zoom(/** @type {number} */ factor, time = view.start + view.length / 2) {
    const length = Math.min(run.length, Math.max(SHORTEST_VIEW, view.length / factor));
    show(time - ((time - view.start) * length) / view.length, length);
}

/** @type {(pixels: number) => number} */
const lengthOf = (pixels) => (pixels * view.length) / axis.clientWidth;

/** The pointer's distance from the left end of the axis, kept within the axis. */
function offsetOf(/** @type {MouseEvent} */ event) {
    return Math.min(axis.clientWidth, Math.max(0, event.clientX - axis.getBoundingClientRect().left));
}

/** @type {(event: MouseEvent) => number} */
const timeAt = (event) => view.start + lengthOf(offsetOf(event));

/** The bar that is nearest to the pointer, within a few pixels. */
function barAt(/** @type {MouseEvent} */ event) {
    const time = timeAt(event);
    let [nearest, least] = [/** @type {Bar | undefined} */ (undefined), lengthOf(3)];
    for (const bar of rows.get(/** @type {HTMLCanvasElement} */ (event.target)) ?? []) {
        const distance = Math.max(bar.start - time, time - bar.start - bar.length);
        if (distance < least) [nearest, least] = [bar, distance];
    }
    return nearest;
}

/** What there is to say of a bar besides its name and time. */
function factsOf(/** @type {Bar} */ { subject, amount, events, length, mixed }) {
    const isKernel = subject.activity === "kernel";
    if (events > 1) {
        const what = isKernel ? "launches" : subject.activity === "transfer" ? "transfers" : "events";
        return [
            `${events.toLocaleString("en")} ${what} within ${timeText(length)}`,
            mixed ? "" : subject.detail,
        ];
    }
    if (isKernel) return [`launch ${amount.toLocaleString("en")}`, subject.detail];
    if (!amount) return [subject.detail];
    const rate =
        subject.hasRate && length && quantity((1e9 * amount) / length, ["B/s", "kB/s", "MB/s", "GB/s"]);
    return [subject.detail, quantity(amount, ["B", "KiB", "MiB", "GiB"], 1024), rate || ""];
}

function describe(/** @type {MouseEvent} */ event) {
    const bar = barAt(event);
    tip.hidden = !bar;
    if (!bar) return;
    const [name, facts, time] = tip.children;
    name.textContent = bar.mixed ? `${bar.subject.name}, and others` : bar.subject.name;
    facts.textContent = factsOf(bar).filter(Boolean).join(", ");
    time.textContent = `${timeText(bar.busy)}, from ${timeText(bar.start, Math.min(bar.start / 100, lengthOf(1)))}`;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight)}px`;
}

/** @type {Record<string, () => void>} */
const KEYS = {
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(0.5),
    0: () => show(0, run.length),
    ArrowLeft: () => show(view.start - view.length / 4),
    ArrowRight: () => show(view.start + view.length / 4),
};
for (const button of element("timeline").querySelectorAll("button")) {
    button.addEventListener("click", KEYS[button.value]);
}
element("timeline").addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
    KEYS[event.key]();
    event.preventDefault();
});
slider.addEventListener("input", () => show(slider.valueAsNumber * (run.length - view.length)));
plot.addEventListener("wheel", (event) => {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    // The wheel alone must go on scrolling the page. A pinch arrives as the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) zoom(2 ** (-event.deltaY / 120), timeAt(event));
    else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
        show(view.start + lengthOf(sideways));
    else return;
    event.preventDefault();
});

/** @type {number | undefined} The offset at which a drag began. */
let dragStart;

/** The offset and width of the stretch that is being dragged over. A few pixels are only a click. */
function dragged(/** @type {MouseEvent} */ event) {
    const [from, to] = [dragStart ?? offsetOf(event), offsetOf(event)];
    return Math.abs(to - from) > 4 ? { left: Math.min(from, to), width: Math.abs(to - from) } : undefined;
}
plot.addEventListener("pointerdown", (event) => {
    if (event.button === 0 && event.target !== plot) dragStart = offsetOf(event);
});
addEventListener("pointermove", (event) => {
    const stretch = dragged(event);
    selection.hidden = !stretch;
    if (!stretch) return describe(event);
    tip.hidden = true;
    const left = plot.clientWidth - axis.clientWidth + stretch.left;
    Object.assign(selection.style, {
        left: `${left}px`,
        width: `${stretch.width}px`,
        top: `${plot.scrollTop}px`,
    });
});
for (const ending of /** @type {const} */ (["pointerup", "pointercancel"])) {
    addEventListener(ending, (event) => {
        const stretch = ending === "pointerup" && dragged(event);
        if (stretch) show(view.start + lengthOf(stretch.left), lengthOf(stretch.width));
        [dragStart, selection.hidden] = [undefined, true];
    });
}
plot.addEventListener("dblclick", (event) => {
    const bar = barAt(event);
    if (bar) show(bar.start - bar.length / 10, bar.length * 1.2);
});
document.addEventListener("searched", (event) => {
    const matches = /** @type {CustomEvent<(text: string) => boolean>} */ (event).detail;
    for (const subject of subjects) subject.found = matches(`${subject.name} ${subject.detail}`);
    show();
});

const sight = new IntersectionObserver(
    (changes) => {
        for (const { target, isIntersecting } of changes) {
            inSight[isIntersecting ? "add" : "delete"](/** @type {HTMLCanvasElement} */ (target));
        }
        show();
    },
    { root: plot, rootMargin: "200px" },
);
for (const canvas of rows.keys()) sight.observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => show());
new ResizeObserver(() => show()).observe(axis);
draw();
