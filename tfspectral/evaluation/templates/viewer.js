const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const { width, height, stride, wavelengths } = data;
const bands = wavelengths.length;
const MISSING = 65535;
const COLOURS = ["#0969da", "#d1242f", "#1a7f37", "#bf8700", "#8250df", "#1b7c83", "#bc4c00", "#bf3989"];
const short = (number) => String(Number(number.toPrecision(4)));

async function unpack(packed) {
  if (!packed) return null;
  const compressed = await (await fetch("data:application/octet-stream;base64," + packed.codes)).blob();
  const bytes = await new Response(compressed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  const codes = new Uint16Array(bytes);
  const at = (index) => (codes[index] === MISSING ? NaN : packed.low + packed.span * (codes[index] / (MISSING - 1)) ** 2);
  return { at, low: Math.min(packed.low, 0), bright: packed.bright };
}

async function loadImage(url) {
  return url ? createImageBitmap(await (await fetch(url)).blob()) : null;
}

const [values, uncertainty, picture, flags] = await Promise.all([
  unpack(data.values), unpack(data.uncertainty), loadImage(data.picture), loadImage(data.flags),
]);
const view = element("view");
const zoom = Math.max(1, Math.floor(1024 / Math.max(width, height)));
Object.assign(view, { width: width * zoom, height: height * zoom });
Object.assign(element("band"), { max: bands - 1, value: bands >> 1 });
const pins = [];
let pointer = null;
let pinCount = 0;

const spectrum = (cube, { x, y }) => wavelengths.map((_, band) => cube.at((y * width + x) * bands + band));
const place = ({ x, y }) => `${x * stride}, ${y * stride}`;

function bandImage(cube, band) {
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const level = (255 * (cube.at(pixel * bands + band) - cube.low)) / (cube.bright - cube.low || 1);
    image.data.fill(level, 4 * pixel, 4 * pixel + 3);
    image.data[4 * pixel + 3] = Number.isNaN(level) ? 0 : 255;
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function drawView() {
  const band = Number(element("band").value);
  const cube = { values, uncertainty }[element("mode").value];
  element("wavelength").textContent = `${short(wavelengths[band])} nm`;
  element("range").textContent = cube ? `Black is ${short(cube.low)} and white is ${short(cube.bright)}.` : "";
  const context = view.getContext("2d");
  context.imageSmoothingEnabled = false;
  context.clearRect(0, 0, view.width, view.height);
  context.drawImage(cube ? bandImage(cube, band) : picture, 0, 0, view.width, view.height);
  context.globalAlpha = 0.55;
  if (flags && element("flags").checked) context.drawImage(flags, 0, 0, view.width, view.height);
  context.globalAlpha = 1;
  for (const pin of pins) {
    context.beginPath();
    context.arc((pin.x + 0.5) * zoom, (pin.y + 0.5) * zoom, Math.max(view.width, view.height) / 90, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: pin.colour, strokeStyle: "white", lineWidth: view.width / 300 });
    context.fill();
    context.stroke();
  }
}

function ticks(low, high) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

function drawChart() {
  const lines = [...pins, ...(pointer ? [{ ...pointer, colour: "#1c2128" }] : [])].map((point) => ({
    colour: point.colour,
    heights: spectrum(values, point),
    widths: uncertainty ? spectrum(uncertainty, point) : wavelengths.map(() => 0),
  }));
  const tops = lines.flatMap(({ heights, widths }) => heights.map((value, band) => value + widths[band])).filter(Number.isFinite);
  const low = values.low;
  const high = Math.max(low + 1e-12, 1.05 * tops.reduce((a, b) => Math.max(a, b), tops.length ? low : values.bright));
  const [first, last] = [wavelengths[0], Math.max(wavelengths.at(-1), wavelengths[0] + 1)];
  const x = (wavelength) => 55 + (450 * (wavelength - first)) / (last - first);
  const y = (value) => 340 - (325 * (Math.max(value, low) - low)) / (high - low);
  const points = (heights) => heights.flatMap((value, band) => (Number.isNaN(value) ? [] : [`${x(wavelengths[band])},${y(value)}`]));
  const chosen = x(wavelengths[element("band").value]);
  element("chart").innerHTML = [
    ...ticks(low, high).map((value) => `<path d="M55 ${y(value)}H505" stroke="#e6eaef"/><text x="49" y="${y(value) + 4}" text-anchor="end">${short(value)}</text>`),
    ...ticks(first, last).map((value) => `<text x="${x(value)}" y="358" text-anchor="middle">${short(value)}</text>`),
    `<text x="280" y="376" text-anchor="middle">wavelength (nm)</text><path d="M${chosen} 15V340" stroke="#afb8c1" stroke-dasharray="3"/>`,
    ...lines.map(({ colour, heights, widths }) => {
      const [upper, lower] = [1, -1].map((sign) => points(heights.map((value, band) => value + sign * widths[band])));
      return `<polygon points="${[...upper, ...lower.reverse()].join(" ")}" fill="${colour}" opacity="0.15"/>
        <polyline points="${points(heights).join(" ")}" fill="none" stroke="${colour}" stroke-width="2"/>`;
    }),
  ].join("");
}

function drawAll() {
  element("pins").replaceChildren(...pins.map((pin) => {
    const button = Object.assign(document.createElement("button"), { textContent: `${place(pin)} ×`, title: "Remove" });
    button.style.color = pin.colour;
    button.onclick = () => { pins.splice(pins.indexOf(pin), 1); drawAll(); };
    return button;
  }));
  element("download").disabled = !pins.length;
  drawView();
  drawChart();
}

function pixelAt(event) {
  const box = view.getBoundingClientRect();
  const scale = Math.min(box.width / width, box.height / height);
  const point = { x: Math.floor((event.clientX - box.left) / scale), y: Math.floor((event.clientY - box.top) / scale) };
  return point.x >= 0 && point.y >= 0 && point.x < width && point.y < height ? point : null;
}

view.onpointermove = (event) => {
  pointer = pixelAt(event);
  if (pointer) {
    const band = element("band").value;
    const value = `${short(spectrum(values, pointer)[band])}${uncertainty ? ` ± ${short(spectrum(uncertainty, pointer)[band])}` : ""}`;
    element("readout").textContent = `At ${place(pointer)} and ${short(wavelengths[band])} nm: ${value} ${data.units}`;
  }
  drawChart();
};
view.onpointerleave = () => { pointer = null; drawChart(); };
view.onclick = (event) => {
  const point = pixelAt(event);
  if (point) pins.push({ ...point, colour: COLOURS[pinCount++ % COLOURS.length] });
  drawAll();
};
element("band").oninput = () => {
  if (element("mode").value === "picture") element("mode").value = "values";
  drawAll();
};
element("mode").onchange = drawAll;
if (flags) element("flags").onchange = drawAll;
element("download").onclick = () => {
  const columns = pins.flatMap((pin) => {
    const name = `x${pin.x * stride}_y${pin.y * stride}`;
    return [[name, ...spectrum(values, pin).map(short)], ...(uncertainty ? [[`${name}_half_width`, ...spectrum(uncertainty, pin).map(short)]] : [])];
  });
  const rows = ["wavelength", ...wavelengths].map((label, row) => [label, ...columns.map((column) => column[row])].join(","));
  const href = URL.createObjectURL(new Blob([rows.join("\n") + "\n"], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${data.name}.spectra.csv` }).click();
};
drawAll();
document.body.dataset.ready = "true";
