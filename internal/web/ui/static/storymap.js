// Draws each div[data-map], which dagre lays out. The data's shape is drawnMap, in story_map.go.
"use strict";

(() => {
  const [longestLine, mostLines, lineHeight] = [18, 4, 13];
  // Below this scale a map's text is hard to read. A narrow screen starts with the whole map all the same, and a button zooms in.
  const [leastScale, narrow] = [0.8, 700];

  function add(parent, tag, attributes = {}, text = "") {
    const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  // wrap breaks a name between its words. The end tells the stitches of one knot apart, so if it is too long the middle goes.
  function wrap(name) {
    const lines = [""];
    for (const word of name.match(new RegExp(`[^\\s._/-]{1,${longestLine}}[\\s._/-]*|.`, "gsu")) ?? []) {
      if (lines.at(-1) && (lines.at(-1).endsWith(".") || lines.at(-1).length + word.length > longestLine + 1)) lines.push("");
      lines[lines.length - 1] += word;
    }
    return lines.length > mostLines ? [`${lines[0]}…`, ...lines.slice(1 - mostLines)] : lines;
  }

  function percent(count, total) {
    const share = (100 * count) / total;
    return share > 0 && share < 1 ? "<1%" : share > 99 && share < 100 ? ">99%" : `${Math.round(share)}%`;
  }

  function figures({ arrived, quit, ended, depth }, traces) {
    if (!arrived) return depth < 0 ? "not reached" : traces ? "nobody came" : "";
    return [`${percent(arrived, traces)} came`, quit && `${percent(quit, traces)} quit`, ended && !quit && `${percent(ended, traces)} ended`].filter(Boolean).join(" · ");
  }

  // Two passages that lead to each other share one line, which runs away from the start.
  function pair({ links, passages }) {
    const lines = new Map();
    for (const link of [...links].sort((a, b) => passages[a.from].depth - passages[b.from].depth)) {
      const there = lines.get(`${link.to} ${link.from}`);
      if (there) there.back = link.traces;
      else lines.set(`${link.from} ${link.to}`, { ...link });
    }
    return [...lines.values()];
  }

  function layOut(map, font, align) {
    const pen = document.createElement("canvas").getContext("2d");
    const width = (text, style) => Object.assign(pen, { font: `${style} ${font}` }).measureText(text).width;
    const graph = new dagre.graphlib.Graph().setGraph({ align, nodesep: 12, edgesep: 5, ranksep: 24, marginx: 12, marginy: 16 });
    // dagre breaks loops in the order that it meets passages, so the start goes first.
    const order = [...map.passages.keys()].sort((a, b) => (map.passages[a].depth >>> 0) - (map.passages[b].depth >>> 0));
    for (const i of order) {
      const passage = map.passages[i];
      const [name, detail] = [wrap(passage.name), figures(passage, map.traces)];
      const widest = Math.max(...name.map((line) => width(line, "600 11px")), width(detail, "11px"));
      graph.setNode(`p${i}`, { passage, name, detail, width: 14 + widest, height: 10 + lineHeight * (name.length + Boolean(detail)) });
    }
    for (const line of pair(map)) {
      graph.setEdge(`p${line.from}`, `p${line.to}`, { line, weight: 1 + Math.round((8 * line.traces) / (map.traces || 1)) });
    }
    dagre.layout(graph);
    return graph;
  }

  // fitted tries dagre's ways of aligning passages until one fits, and else takes the narrowest.
  function fitted(map, box) {
    let best;
    for (const align of [undefined, "DL", "UL", "DR", "UR"]) {
      const graph = layOut(map, getComputedStyle(box).fontFamily, align);
      if (!best || graph.graph().width < 0.95 * best.graph().width) best = graph;
      if (best.graph().width <= Math.max(box.clientWidth, 1000)) break;
    }
    return best;
  }

  // curve rounds off the corners between some points.
  function curve([first, ...rest]) {
    const last = rest.pop();
    const bends = rest.map(({ x, y }, i) => (rest[i + 1] ? `Q${x} ${y} ${(x + rest[i + 1].x) / 2} ${(y + rest[i + 1].y) / 2}` : `Q${x} ${y} ${last.x} ${last.y}`));
    return `M${first.x} ${first.y}${bends.join("") || `L${last.x} ${last.y}`}`;
  }

  function drawLink(svg, { line, points }, { passages, traces }) {
    const most = Math.max(line.traces, line.back ?? 0);
    const path = add(svg, "path", { class: "link", d: curve(points), "stroke-width": 1 + (8 * most) / (traces || 1), "marker-end": "url(#arrow)" });
    path.classList.toggle("untaken", traces > 0 && !most);
    if (line.back !== undefined) path.setAttribute("marker-start", "url(#arrow)");
    const counts = `: ${line.traces}${line.back === undefined ? "" : `, and ${line.back} back`}`;
    add(path, "title", {}, `${passages[line.from].name} → ${passages[line.to].name}${traces ? counts : ""}`);
    return path;
  }

  function drawPassage(svg, { passage, name, detail, x, y, width, height }, { traces, passages }) {
    const group = add(svg, "g", { class: "passage", transform: `translate(${x} ${y})` });
    for (const [kind, holds] of Object.entries({ quit: passage.quit, ending: passage.ending, trap: passage.trap, unvisited: traces && !passage.arrived })) {
      group.classList.toggle(kind, Boolean(holds));
    }
    if (passage.quit) group.style.setProperty("--heat", `${8 + (32 * passage.quit) / Math.max(...passages.map(({ quit }) => quit))}%`);
    add(group, "title", {}, traces ? `${passage.name}: ${passage.arrived} came, ${passage.quit} quit, ${passage.ended} ended` : passage.name);
    add(group, "rect", { x: -width / 2, y: -height / 2, width, height });
    const baseline = (line) => 15 + lineHeight * line - height / 2;
    name.forEach((line, i) => add(group, "text", { class: "name", y: baseline(i) }, line));
    if (detail) add(group, "text", { y: baseline(name.length) }, detail);
    return group;
  }

  // offerZoom sizes a map. One that is too wide to read whole gets a button, and a press on the whole map zooms in there.
  function offerZoom(box, svg, graph) {
    const { width, height } = graph.graph();
    const start = graph.node(graph.nodes()[0]);
    const fits = Math.min(1, (box.clientWidth - 16) / width);
    const button = Object.assign(document.createElement("button"), { type: "button", className: "zoom" });
    const show = (whole, { x, y } = start) => {
      const scale = whole ? fits : Math.max(fits, leastScale);
      svg.setAttribute("width", scale * width);
      svg.setAttribute("height", scale * height);
      box.classList.toggle("whole", whole);
      button.textContent = whole ? "Zoom in" : "Show the whole map";
      box.scrollTo(scale * x - box.clientWidth / 2, scale * y - (y === start.y ? 60 : box.clientHeight / 2));
    };
    show(box.clientWidth < narrow);
    if (fits >= leastScale) return;
    box.before(button);
    button.addEventListener("click", () => show(!box.classList.contains("whole")));
    svg.addEventListener("click", (event) => {
      if (!box.classList.contains("whole")) return;
      const { left, top } = svg.getBoundingClientRect();
      show(false, { x: (event.clientX - left) / fits, y: (event.clientY - top) / fits });
      box.scrollIntoView({ block: "nearest" });
    });
  }

  for (const box of document.querySelectorAll("[data-map]")) {
    const map = JSON.parse(box.dataset.map);
    const graph = fitted(map, box);
    const { width, height } = graph.graph();
    const svg = add(box, "svg", { viewBox: `0 0 ${width} ${height}` });
    const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse", orient: "auto-start-reverse" };
    add(add(svg, "marker", arrow), "path", { d: "M0 0L8 4L0 8z" });

    const links = graph.edges().map((edge) => ({ ends: [edge.v, edge.w], path: drawLink(svg, graph.edge(edge), map) }));
    const pick = (id) => {
      box.classList.toggle("picking", id !== null);
      for (const { ends, path } of links) path.classList.toggle("picked", ends.includes(id));
    };
    for (const id of graph.nodes()) {
      const group = drawPassage(svg, graph.node(id), map);
      group.addEventListener("pointerenter", () => pick(id));
      group.addEventListener("pointerleave", () => pick(null));
    }
    offerZoom(box, svg, graph);
  }
})();
