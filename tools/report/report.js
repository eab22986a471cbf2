/* Zoom and hover for the plots that html_plot.c draws. A "place" runs from 0 to 1 along a whole axis. */
"use strict";

const NARROWEST = 1e-4;
const DAY = 86400;
const UNITS = {
    bps: { step: 1000, names: [" b/s", " kb/s", " Mb/s", " Gb/s", " Tb/s"] },
    ns: { step: 1000, names: [" ns", " us", " ms", " s"] },
    bytes: { step: 1024, names: [" B", " KiB", " MiB", " GiB", " TiB"] },
    metres: { step: 1000, names: [" m", " km"] },
    fraction: { scale: 100, names: ["%"] },
    count: { names: [""] },
};

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function element(tag, className, parent) {
    return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

/* To three digits, or as many more as it takes to show a difference of `resolution`. */
function format(value, unit, resolution = Infinity) {
    if (unit === "date") return new Date(value * 1000).toISOString().slice(0, resolution % DAY ? 16 : 10).replace("T", " ");
    const { step, names, scale = 1 } = UNITS[unit];
    let rank = 0;
    while (rank + 1 < names.length && Math.abs(value) >= step ** (rank + 1) * 0.9995) rank++;
    const shown = (value * scale) / (step ?? 1) ** rank;
    const digits = Math.max(3, Math.floor(Math.log10(Math.abs(shown))) + 1,
        Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(resolution)) + 1);
    return shown.toLocaleString("en-US", { maximumSignificantDigits: Math.min(digits, 12) }) + names[rank];
}

class Axis {
    constructor(node) {
        this.node = node;
        this.unit = node.dataset.unit;
        this.log = "log" in node.dataset;
        [this.low, this.high] = [Number(node.dataset.low), Number(node.dataset.high)];
        this.wholeTicks = [...node.children];
        [this.from, this.to] = [0, 1];
    }

    value(place) {
        return this.log ? this.low * (this.high / this.low) ** place : this.low + (this.high - this.low) * place;
    }

    place(value) {
        return this.log ? Math.log(value / this.low) / Math.log(this.high / this.low)
                        : (value - this.low) / (this.high - this.low);
    }

    /* Between a place and the share of the frame at which it now shows. */
    toFrame(place) { return (place - this.from) / (this.to - this.from); }
    fromFrame(share) { return this.from + share * (this.to - this.from); }

    /* A hovered value shows no more digits than the path holds, and a count shows whole. */
    text(place) {
        const value = this.value(place);
        if (this.unit === "date") return format(value + 30, this.unit, 60);
        if (this.unit === "count" && this.high - this.low >= 2) return format(Math.round(value), this.unit);
        if (!this.log && Math.abs(value) < (this.high - this.low) * 2e-6) return format(0, this.unit);
        return format(value, this.unit, this.log ? Infinity : (this.value(this.to) - this.value(this.from)) / 100);
    }

    ticks() {
        const [low, high] = [this.value(this.from), this.value(this.to)];
        if (this.log && high / low > 8) {
            const base = high / low > 200 ? 10 : 2;
            const first = Math.ceil(Math.log(low) / Math.log(base));
            return { values: Array.from({ length: 16 }, (_, i) => base ** (first + i)).filter(v => v <= high) };
        }
        const decade = 10 ** Math.floor(Math.log10((high - low) / 7));
        const step = this.unit === "date"
            ? [60, 300, 900, 3600, 10800, 43200].find(step => step >= (high - low) / 8)
                ?? Math.ceil((high - low) / 7 / DAY) * DAY
            : decade * [1, 2, 5, 10].find(lead => lead * decade >= (high - low) / 7);
        const values = Array.from({ length: 8 }, (_, i) => (Math.ceil(low / step) + i) * step + 0);
        return { values: values.filter(v => v <= high), step };
    }

    show(from, to) {
        [this.from, this.to] = [from, to];
        if (from === 0 && to === 1) return this.node.replaceChildren(...this.wholeTicks);
        this.node.replaceChildren();
        const { values, step } = this.ticks();
        for (const value of values) {
            const tick = element("i", "", this.node);
            tick.style.setProperty("--at", `${100 * this.toFrame(this.place(value))}%`);
            element("span", "", tick).textContent = format(value, this.unit, step);
        }
    }
}

function readTrace(path, extent) {
    const notes = path.dataset.notes.split("\n");
    const points = [...path.getAttribute("d").matchAll(/[ML](\d+) (\d+)(?:H(\d+))?/g)].map(([, x, y, end], i) => (
        { x: x / extent, y: 1 - y / extent, end: (end ?? x) / extent, note: notes[i] }));
    return { kind: path.classList[0], label: path.dataset.label, points };
}

class Plot {
    constructor(section, all) {
        this.frame = section.querySelector(".frame");
        this.svg = section.querySelector("svg");
        this.extent = this.svg.viewBox.baseVal.width;
        this.x = new Axis(section.querySelector(".axis.x"));
        this.y = new Axis(section.querySelector(".axis.y"));
        this.xLabel = section.querySelector(".x-label")?.textContent ?? "";
        this.traces = [...section.querySelectorAll("path[data-label]")].map(path => readTrace(path, this.extent));
        this.curves = this.traces.filter(trace => trace.kind !== "level" && trace.kind !== "spans");
        this.all = all;
        for (const name of ["selection", "cursor", "tip"]) (this[name] = element("div", name, this.frame)).hidden = true;
        this.addButtons(element("div", "tools", section));
        this.listen();
    }

    addButtons(tools) {
        const button = (name, textContent, title, onclick) =>
            Object.assign(element("button", name, tools), { textContent, title, onclick });
        button("zoom-in", "+", "Zoom in, or drag across the plot", () => this.scale(0.5, 0.5));
        this.widening = [
            button("zoom-out", "−", "Zoom out", () => this.scale(2, 0.5)),
            button("reset", "Reset", "Show it all, or double-click the plot", () => this.zoom(0, 1)),
        ];
        for (const widen of this.widening) widen.disabled = true;
    }

    listen() {
        const on = (name, action) => this.svg.addEventListener(name, action, { passive: false });
        on("pointerdown", event => {
            if (event.button !== 0) return;
            event.preventDefault();
            this.svg.setPointerCapture(event.pointerId);
            this.dragFrom = this.pointer(event).x;
        });
        on("pointermove", event => (this.dragFrom === undefined ? this.hover(this.pointer(event)) : this.drag(event)));
        on("pointerup", event => this.drop(event));
        on("pointercancel", () => this.rest());
        on("pointerleave", () => this.rest());
        on("dblclick", () => this.zoom(0, 1));
        on("wheel", event => {
            const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
            if (!event.ctrlKey && !event.shiftKey && !sideways) return;
            event.preventDefault();
            const shift = ((this.x.to - this.x.from) * (event.deltaX || event.deltaY)) / 1000;
            if (event.ctrlKey) this.scale(2 ** clamp(event.deltaY / 200, -1, 1), this.pointer(event).x);
            else this.zoom(this.x.from + shift, this.x.to + shift);
        });
    }

    /* As shares of the frame, from its lower left corner. */
    pointer(event) {
        const { left, bottom, width, height } = this.frame.getBoundingClientRect();
        return { x: clamp((event.clientX - left) / width, 0, 1), y: (bottom - event.clientY) / height, width, height };
    }

    rest() {
        this.dragFrom = undefined;
        this.selection.hidden = this.cursor.hidden = this.tip.hidden = true;
    }

    drag(event) {
        const { x } = this.pointer(event);
        const [from, to] = [Math.min(x, this.dragFrom), Math.max(x, this.dragFrom)];
        Object.assign(this.selection.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
        this.selection.hidden = false;
        return [from, to];
    }

    drop(event) {
        if (this.dragFrom === undefined) return;
        const [from, to] = this.drag(event);
        this.rest();
        if (to - from > 0.005) this.zoom(this.x.fromFrame(from), this.x.fromFrame(to));
    }

    scale(factor, about) {
        const fixed = this.x.fromFrame(about);
        this.zoom(fixed - (fixed - this.x.from) * factor, fixed + (this.x.to - fixed) * factor);
    }

    /* Plots against the same thing zoom together. */
    zoom(from, to) {
        for (const plot of this.all.filter(({ x, xLabel }) => x.unit === this.x.unit && xLabel === this.xLabel)) {
            const place = share => plot.x.place(this.x.value(share));
            if (to - from > 0.999) plot.show(0, 1);
            else plot.show(place(from), place(to));
        }
    }

    show(from, to) {
        const width = clamp(to - from, NARROWEST, 1);
        from = clamp(from, 0, 1 - width);
        this.x.show(from, from + width);
        this.y.show(...(width < 1 ? this.fittingY() : [0, 1]));
        const box = [from, 1 - this.y.to, width, this.y.to - this.y.from];
        this.svg.setAttribute("viewBox", box.map(place => place * this.extent).join(" "));
        for (const widen of this.widening) widen.disabled = width === 1;
        this.rest();
    }

    /* Follows a climbing curve, but keeps the whole scale where a level or a bar's foot gives it meaning. */
    fittingY() {
        if (this.traces.some(({ kind, points }) => points.length && (kind === "level" || kind === "bars"))) return [0, 1];
        let [low, high] = [Infinity, -Infinity];
        for (const { x, y } of this.curves.flatMap(trace => trace.points)) {
            if (x >= this.x.from && x <= this.x.to) [low, high] = [Math.min(low, y), Math.max(high, y)];
        }
        const margin = Math.max((high - low) * 0.08, NARROWEST);
        return high > low ? [Math.max(low - margin, 0), high + margin] : [0, 1];
    }

    nearest(pointer) {
        let best = { distance: Infinity };
        for (const trace of this.curves) {
            for (const point of trace.points) {
                const [x, y] = [this.x.toFrame(point.x), this.y.toFrame(point.y)];
                const distance = Math.hypot((x - pointer.x) * pointer.width, (y - pointer.y) * pointer.height);
                if (x >= 0 && x <= 1 && distance <= best.distance) best = { distance, trace, point, x, y };
            }
        }
        return best;
    }

    spansAt(place) {
        return this.traces.filter(trace => trace.kind === "spans").flatMap(({ label, points }) => points
            .filter(span => span.x <= place && place <= span.end)
            .map(span => `${label}: ${format(this.x.value(span.end) - this.x.value(span.x), this.x.unit)} ${span.note ?? ""}`));
    }

    hover(pointer) {
        const { trace, point, x, y } = this.nearest(pointer);
        this.cursor.hidden = this.tip.hidden = !point;
        if (!point) return;
        this.tip.textContent = [
            `${trace.label ? `${trace.label}: ` : ""}${this.y.text(point.y)}`,
            `${this.xLabel || "at"}: ${this.x.text(point.x)}`,
            point.note,
            ...this.spansAt(this.x.fromFrame(pointer.x)),
        ].filter(Boolean).join("\n");
        const at = { left: `${100 * x}%`, top: `${100 * (1 - clamp(y, 0, 1))}%` };
        Object.assign(this.cursor.style, at);
        Object.assign(this.tip.style, at, { transform: `translate(${x > 0.6 ? "calc(-100% - 12px)" : "12px"}, -50%)` });
    }
}

const plots = [];
for (const section of document.querySelectorAll(".plot")) plots.push(new Plot(section, plots));

addEventListener("beforeprint", () => {
    for (const finding of document.querySelectorAll("details.finding")) finding.open = true;
});
