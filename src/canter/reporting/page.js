// Draws the charts that come into view, and works the controls and the tables.
(() => {
  "use strict";

  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  const isOn = (button) => button?.getAttribute("aria-pressed") === "true";
  const press = (button, on) => button.setAttribute("aria-pressed", on);
  // Plotly reads tags, entities and %{templates} in any text that it is given.
  const plain = (text) => text.replace(/[&<>%$]/g, (c) => `&#${c.charCodeAt(0)};`);

  const legend = all("#legend button");
  const axes = all("[data-axis]");
  const eachSeed = document.getElementById("each");

  function spreadOf(line, i) {
    const seeds = line.seeds[i];
    if (seeds === 1) return "1 seed";
    const kind = seeds >= Number(document.body.dataset.fewestSeeds) ? "95% interval" : "range";
    return `${seeds} seeds, ${kind} ${line.low[i]} to ${line.high[i]}`;
  }

  function curveTraces(series, axis) {
    const line = series[axis];
    const { name, colour } = legend[series.entry].dataset;
    const color = series.faint ? theme("faint") : colour;
    const quiet = { mode: "lines", hoverinfo: "skip" };
    const traces = [];
    if (isOn(eachSeed) && line.each) {
      const style = { color, width: 1 };
      traces.push(...line.each.map((seed) => ({ ...quiet, ...seed, line: style, opacity: 0.4 })));
    } else if (line.low) {
      const edge = { ...quiet, x: line.x, line: { width: 0 } };
      traces.push({ ...edge, y: line.low });
      traces.push({ ...edge, y: line.high, fill: "tonexty", fillcolor: `${color}26` });
    }
    const text = line.x.map((_, i) => (line.seeds ? `<br>${spreadOf(line, i)}` : ""));
    const where = axis === "time" ? "%{x:,.4~r} s" : "step %{x:,.0f}";
    const part = (from, to, dash) => ({
      x: line.x.slice(from, to),
      y: line.y.slice(from, to),
      text: text.slice(from, to),
      mode: line.x.length === 1 ? "markers" : "lines",
      marker: { color },
      line: { color, dash, width: series.faint || legend.length > 12 ? 1.25 : 2 },
      hovertemplate:
        `${plain(series.name ?? name)}<br><b>%{y:.5~g}</b> at ${where}` +
        `${line.seeds ? "%{text}" : ""}<extra></extra>`,
    });
    const whole = line.solid ?? line.x.length;
    traces.push(part(0, whole, "solid"));
    if (whole < line.x.length) traces.push(part(Math.max(whole - 1, 0), undefined, "dot"));
    return traces;
  }

  function curves({ series, floor }, layout) {
    const axis = axes.find(isOn).dataset.axis;
    const shown = series.filter((one) => one.name || isOn(legend[one.entry]));
    const units = axis === "time" ? { ticksuffix: " s", tickformat: ",~r" } : { tickformat: "~s" };
    Object.assign(layout.xaxis, units, { rangemode: "tozero" });
    if (floor != null) {
      const line = { color: theme("faint"), width: 1, dash: "dash" };
      const label = { text: "random policy", textposition: "end", yanchor: "bottom" };
      layout.shapes = [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: floor, y1: floor, line, label }];
    }
    return shown.flatMap((one) => curveTraces(one, axis));
  }

  function dots({ x, y, numbers, scale, best, entry }, layout) {
    const color = legend[entry].dataset.colour;
    layout.xaxis.type = scale;
    const marker = {
      color: y.map((_, i) => (i === best ? color : `${color}99`)),
      symbol: y.map((_, i) => (i === best ? "star" : "circle")),
      size: y.map((_, i) => (i === best ? 14 : 8)),
      opacity: 1,
      line: { width: 0 },
    };
    if (scale === "log") {
      // Plotly's own choice labels every digit, and the labels then run together.
      const decades = Math.log10(Math.max(...x) / Math.min(...x));
      const dtick = decades > 2 ? Math.ceil(decades / 5) : decades > 0.7 ? "D2" : undefined;
      Object.assign(layout.xaxis, { dtick, tickformat: "~g", nticks: 4 });
    }
    if (scale === "category") layout.xaxis.categoryorder = "category ascending";
    const hovertemplate = "candidate %{customdata}<br><b>%{y:.5~g}</b> at %{x}<extra></extra>";
    const across = scale === "category" ? x.map(plain) : x;
    return [{ x: across, y, customdata: numbers, mode: "markers", marker, hovertemplate }];
  }

  function draw(plot) {
    const axis = { gridcolor: theme("grid"), zeroline: false, automargin: true, nticks: 6 };
    const font = { family: theme("font"), size: 11, color: theme("muted") };
    const layout = {
      font,
      margin: { l: 40, r: 10, t: 6, b: 24 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      showlegend: false,
      hovermode: "closest",
      hoverlabel: {
        align: "left",
        bgcolor: theme("card"),
        bordercolor: theme("faint"),
        font: { ...font, size: 12, color: theme("ink") },
      },
      // A finger on a chart should scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: { ...axis, showgrid: false, showline: true, linecolor: theme("line") },
      yaxis: { ...axis, exponentformat: "e", ticklabelstandoff: 6 },
    };
    const data = JSON.parse(plot.nextElementSibling.textContent);
    const traces = { curves, dots }[plot.dataset.kind](data, layout);
    Plotly.react(plot, traces, layout, { displayModeBar: false, responsive: true, showTips: false });
  }

  const watcher = new IntersectionObserver(
    (changes) => {
      for (const { target } of changes.filter((change) => change.isIntersecting)) {
        watcher.unobserve(target);
        draw(target);
      }
    },
    { rootMargin: "400px" },
  );
  const redraw = () => all(".plot").forEach((plot) => watcher.observe(plot));

  function sort(heading) {
    const numeric = !heading.classList.contains("text");
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    all("th", heading.parentNode).forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const body = heading.closest("table").tBodies[0];
    const rows = [...body.rows].sort((...pair) => {
      const [a, b] = pair.map((row) => row.cells[heading.cellIndex].dataset.order);
      if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
      const order = numeric ? a - b : a.localeCompare(b, "en", { numeric: true });
      return descending ? -order : order;
    });
    body.append(...rows);
  }

  function onClick(button, change) {
    button?.addEventListener("click", (event) => {
      change(event);
      redraw();
    });
  }

  for (const button of legend) {
    onClick(button, (event) => {
      press(button, !isOn(button));
      if (event.detail !== 2) return;
      const alone = legend.every((other) => isOn(other) === (other === button));
      legend.forEach((other) => press(other, alone || other === button));
    });
  }
  axes.forEach((button) => onClick(button, () => axes.forEach((x) => press(x, x === button))));
  onClick(eachSeed, () => press(eachSeed, !isOn(eachSeed)));
  all("th").forEach((heading) => heading.addEventListener("click", () => sort(heading)));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  addEventListener("beforeprint", () => all(".plot").forEach(draw));
  redraw();
})();
