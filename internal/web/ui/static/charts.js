// Draws each canvas[data-chart] with Chart.js. The data's shape is in internal/display/chart.go.
// A series differs from the others by its dashes, marker or hatching as well as by its colour.
"use strict";

const drawCharts = (() => {
  const dashes = [[2, 3], [], [7, 4], [2, 3], [10, 3, 2, 3], [], [7, 4], [2, 3]];
  const markers = ["crossRot", "circle", "rect", "triangle", "rectRot", "star", "cross", "rectRounded"];
  const hatches = ["", "", "M0 8L8 0M-2 2L2 -2M6 10L10 6", "M0 4H8", "M0 0L8 8M-2 6L2 10M6 -2L10 2", "M4 0V8", "M0 8L8 0M0 0L8 8", "M0 4H8M4 0V8"];

  const token = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  const translucent = (colour, alpha) => Chart.helpers.color(colour).alpha(alpha).rgbString();
  const clip = (text, most) => ([...text].length > most ? [...text].slice(0, most - 1).join("") + "…" : text);
  function wrap(text, most) {
    const cut = text.length > most ? text.lastIndexOf(" ", most) : -1;
    return cut > 0 ? [text.slice(0, cut), clip(text.slice(cut + 1), most)] : clip(text, most);
  }
  const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }).format;
  const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;
  const utc = (parts) => (at) => new Date(at).toLocaleString("en-GB", { timeZone: "UTC", ...parts }).replace("Sept", "Sep");
  const day = utc({ day: "numeric", month: "short" });
  const dayAndTime = utc({ day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });

  function hatched(swatch) {
    const pen = Object.assign(document.createElement("canvas"), { width: 8, height: 8 }).getContext("2d");
    pen.fillStyle = token(`s${swatch}`);
    pen.fillRect(0, 0, 8, 8);
    pen.strokeStyle = translucent(token("panel"), 0.55);
    pen.stroke(new Path2D(hatches[swatch - 1]));
    return pen.createPattern(pen.canvas, "repeat");
  }

  function lineSets(series) {
    const colour = token(`s${series.swatch}`);
    const along = (values) => (values ?? []).map((y, i) => ({ x: series.x[i], y }));
    const every = Math.ceil((series.x ?? []).length / 12);
    const line = {
      label: clip(series.name, 32), data: along(series.y), borderColor: colour, backgroundColor: colour, borderWidth: 2,
      borderDash: dashes[series.swatch - 1], pointStyle: markers[series.swatch - 1], pointRadius: ({ dataIndex: i }) => (i % every && (series.y[i - 1] ?? series.y[i + 1] ?? null) !== null ? 0 : 3), series,
    };
    if (!series.low) return [line];
    const edge = { band: true, borderWidth: 0, pointRadius: 0, pointHoverRadius: 0, order: 1 };
    return [line, { ...edge, data: along(series.low) }, { ...edge, data: along(series.high), fill: "-1", backgroundColor: translucent(colour, 0.14) }];
  }

  function barSet(series, spec) {
    let fill = spec.kind === "likert" ? token(`a${series.swatch}`) : hatched(series.swatch);
    if (series.y?.some((value) => value < 0)) fill = series.y.map((value) => token(value < 0 ? "s3" : "s2"));
    return {
      label: clip(series.name, 32), data: series.y ?? [], series,
      backgroundColor: fill,
      borderRadius: 2, maxBarThickness: spec.kind === "rows" ? 18 : 44, categoryPercentage: 0.82, barPercentage: 0.94,
    };
  }

  // shares writes each part of a stacked bar on it, where there is room.
  const shares = {
    id: "shares",
    afterDatasetsDraw(chart, _, { palette }) {
      const pen = chart.ctx;
      Object.assign(pen, { font: `500 11px ${Chart.defaults.font.family}`, textAlign: "center", textBaseline: "middle" });
      for (const { data: bars, index } of chart.getSortedVisibleDatasetMetas()) {
        const set = chart.data.datasets[index];
        const { r, g, b } = Chart.helpers.color(token(palette + set.series.swatch)).rgb;
        pen.fillStyle = 0.3 * r + 0.59 * g + 0.11 * b > 130 ? "#10131a" : "#fff";
        bars.forEach((bar, i) => bar.width > 30 && pen.fillText(`${Math.round(100 * set.data[i])}%`, (bar.x + bar.base) / 2, bar.y));
      }
    },
  };

  const legendGap = {
    id: "legendGap",
    beforeInit({ legend }) {
      const fit = legend.fit.bind(legend);
      legend.fit = () => {
        fit();
        if (legend.options.display) legend.height += 8;
      };
    },
  };

  // marks rules a line chart where something changed. The list under the chart says what, by number.
  const marks = {
    id: "marks",
    afterDatasetsDraw({ ctx: pen, chartArea: { top, bottom }, scales }, _, { places }) {
      pen.save();
      Object.assign(pen, { font: `600 10px ${Chart.defaults.font.family}`, textAlign: "center", textBaseline: "middle", strokeStyle: token("muted"), lineWidth: 1 });
      pen.setLineDash([4, 3]);
      places.forEach((place, i) => {
        const x = scales.x.getPixelForValue(place);
        pen.stroke(new Path2D(`M${x} ${top}V${bottom}`));
        pen.fillStyle = token("muted");
        pen.fill(new Path2D(`M${x - 8} ${top}a8 8 0 1 0 16 0a8 8 0 1 0 -16 0`));
        pen.fillStyle = token("panel");
        pen.fillText(i + 1, x, top + 0.5);
      });
      pen.restore();
    },
  };

  function midnights({ min, max }, days) {
    const ticks = [];
    for (let value = Math.ceil(min / 864e5) * 864e5; value <= max; value += days * 864e5) ticks.push({ value });
    return ticks;
  }

  function configure(spec) {
    const isLine = spec.kind === "lines";
    const isStack = spec.kind === "stacked" || spec.kind === "likert";
    const lying = isStack || spec.kind === "rows";
    const places = (spec.marks ?? []).map((mark) => mark.x);
    const all = spec.series ?? [];
    for (const series of all.filter((series) => series.bands)) [series.low, series.high] = [0, 1].map((end) => series.bands.map((band) => band?.[end] ?? null));
    const write = spec.points ? (share) => percent(share).replace("%", " pts") : spec.percent ? percent : plain;
    const title = (text) => ({ display: Boolean(text), text: clip(text ?? "", 70) });
    const whole = all.every((series) => (series.y ?? []).every(Number.isInteger));

    const values = {
      stacked: isStack || spec.piled, display: !isStack, max: isStack ? 1 : undefined, beginAtZero: !isLine || spec.zero, title: title(spec.up),
      border: { display: false }, grid: { drawTicks: false, color: (at) => token(at.tick?.value === 0 ? "s1" : "line") },
      ticks: { callback: (value) => write(value), maxTicksLimit: 6, padding: 8, precision: whole ? 0 : undefined },
    };
    const categories = { stacked: isStack || spec.piled, title: title(spec.across), border: { display: false }, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 12 } };
    if (!isLine) {
      categories.ticks.callback = function (i) {
        // Chart.js gives labels at most half the width.
        return lying ? wrap(spec.labels[i], Math.floor(this.chart.width / 14)) : clip(spec.labels[i], 16);
      };
      if (lying) categories.ticks.autoSkip = false;
      else if (spec.labels?.length <= 8) Object.assign(categories.ticks, { autoSkip: false, maxRotation: 60 });
    } else {
      const xs = all.flatMap((series) => series.x ?? []).concat(places);
      const days = (Math.max(...xs) - Math.min(...xs)) / 864e5;
      Object.assign(categories, { type: "linear", min: Math.min(...xs), max: Math.max(...xs), bounds: "data" });
      categories.ticks.precision = 0;
      if (spec.time) categories.ticks.callback = (at) => (days > 3 || spec.days ? day(at) : dayAndTime(at));
      if (spec.time && (days > 3 || spec.days)) categories.afterBuildTicks = (axis) => (axis.ticks = midnights(axis, Math.ceil(days / 10) || 1));
    }

    const label = ({ dataset: { series }, dataIndex: i }) =>
      ` ${clip(series.name, 40)}: ${write(series.y[i])}` + (Number.isFinite(series.low?.[i]) ? ` (${write(series.low[i])} to ${write(series.high[i])})` : "");
    const heading = ([first]) => first && (spec.time ? (spec.days ? day : dayAndTime)(first.parsed.x) : clip(isLine ? `${spec.across} ${first.parsed.x}` : first.label, 60));
    return {
      type: isLine ? "line" : "bar",
      data: { labels: spec.labels ?? undefined, datasets: isLine ? all.flatMap(lineSets) : all.map((series) => barSet(series, spec)) },
      plugins: isStack ? [shares] : [legendGap, marks],
      options: {
        animation: false, layout: { padding: { right: places.length ? 9 : 0 } }, maintainAspectRatio: false, indexAxis: lying ? "y" : "x",
        interaction: { mode: isLine ? "nearest" : "index", axis: lying ? "y" : "x", intersect: false },
        scales: lying ? { x: values, y: categories } : { x: categories, y: values },
        plugins: {
          marks: { places },
          shares: { palette: spec.kind === "likert" ? "a" : "s" },
          legend: {
            display: spec.kind !== "likert" && (isLine || all.length > 1), align: "start", onClick: null,
            labels: { usePointStyle: isLine, boxWidth: isLine ? 7 : 12, boxHeight: isLine ? 7 : 12, filter: (item) => item.text !== undefined, sort: (a, b) => a.datasetIndex - b.datasetIndex },
          },
          tooltip: { filter: (item) => !item.dataset.band && item.raw !== null, callbacks: { label, title: heading } },
        },
      },
    };
  }

  function height(spec, width) {
    const rows = spec.labels?.length ?? 0;
    return { likert: 28 * rows + 8, stacked: 32 * rows + (width < 480 ? 72 : 44), rows: (spec.series.length > 1 ? 24 : 34) * rows + 28 * spec.series.length }[spec.kind] ?? (spec.low ? 150 + 36 * (spec.series.length - 1) : 250);
  }

  // drawCharts draws what is in view and not yet drawn, and lets go of charts that have left the page.
  return (again = false) => {
    Object.assign(Chart.defaults, { color: token("muted") });
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    for (const chart of Object.values(Chart.instances)) {
      if (again || !chart.canvas.isConnected) chart.destroy();
    }
    for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
      if (Chart.getChart(canvas) || canvas.closest("[hidden]")) continue;
      const spec = JSON.parse(canvas.dataset.chart);
      canvas.parentElement.style.height = `${height(spec, canvas.parentElement.clientWidth)}px`;
      new Chart(canvas, configure(spec));
    }
  };
})();
