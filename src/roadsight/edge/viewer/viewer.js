"use strict";
const $ = (id) => document.getElementById(id);
const canvas = $("map"), MOST_TILES = 400, REFRESH_MS = 3000;
const wanted = new URLSearchParams(location.hash.slice(1));
if (wanted.has("token")) sessionStorage.token = wanted.get("token");
for (const radio of document.getElementsByName("colour")) radio.checked ||= radio.value === wanted.get("colour");
history.replaceState(null, "", location.pathname);

let map = { tiles: [] }, hazards = [], view = null, ground = 0;
const pictures = new Map(); // by tile name: what was asked for, and the bitmap
const colour = () => document.querySelector("[name=colour]:checked").value;
const zone = () => Number($("zone").value);

async function get(path) {
  const answer = await fetch(path, { headers: { Authorization: `Bearer ${sessionStorage.token}` } });
  if (!answer.ok) throw Object.assign(new Error(`The server answered ${answer.status}.`), { status: answer.status });
  return answer;
}

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

async function refresh() {
  try {
    if (!sessionStorage.token) throw Object.assign(new Error(""), { status: 401 });
    const paths = ["status", "tiles", "hazards", "uploads"];
    const [status, tiles, layer, aside] = await Promise.all(paths.map(async (path) => (await get(path)).json()));
    for (const [name, count] of Object.entries(status)) $(name).textContent = count;
    $("reasons").replaceChildren(...aside.slice(0, 3).map((own) => element("li", `${own.vehicle}: ${own.reason}`)));
    [map, hazards] = [tiles, layer.features.map((feature) => feature.properties)];
    listZones();
    listHazards();
    $("message").textContent = map.tiles.length ? "" : "Nothing is in the map yet.";
    [$("login").hidden, $("panel").hidden] = [true, false];
    view ? draw() : fit();
  } catch (error) {
    const refused = error.status === 401;
    $("message").textContent = refused ? (sessionStorage.token ? "That token is wrong." : "") : "The server does not answer.";
    if (refused) [$("login").hidden, $("panel").hidden] = [false, true];
  }
}

function listZones() {
  const known = [...$("zone").options].map((option) => Number(option.value));
  for (const code of new Set(map.tiles.map((tile) => tile.epsg))) {
    if (!known.includes(code)) $("zone").append(element("option", `${code % 100}${code < 32700 ? "N" : "S"}`, { value: code }));
  }
  $("zones").hidden = $("zone").options.length < 2;
}

function listHazards() {
  $("count").textContent = hazards.length;
  $("hazards").replaceChildren(...hazards.slice(0, 12).map((hazard, index) => {
    const item = element("li", ""), size = [hazard.length, hazard.width, hazard.height].map((side) => side.toFixed(1));
    const onclick = () => {
      $("zone").value = hazard.epsg;
      view = { east: hazard.east, north: hazard.north, scale: 30 };
      draw();
    };
    item.append(element("button", `${index + 1}: ${size.join(" × ")} m, seen ${hazard.sightings}×`, { onclick }));
    return item;
  }));
}

function fit() {
  const tiles = map.tiles.filter((tile) => tile.epsg === zone());
  if (!tiles.length) return;
  const span = (key) => [Math.min, Math.max].map((pick) => tiles.reduce((best, tile) => pick(best, tile[key]), tiles[0][key]));
  const [[west, east], [south, north]] = [span("east"), span("north")], size = map.size_m;
  const scale = Math.min(Math.max(innerWidth - 320, 200) / (east - west + size), innerHeight / (north - south + size));
  view = { east: (west + east + size) / 2 - 150 / scale, north: (south + north + size) / 2, scale };
  draw();
}

function load(tile) {
  const path = `tiles/${tile.name}.png?colour=${colour()}&ground=${ground}&version=${tile.version}`;
  const entry = pictures.get(tile.name) ?? {};
  pictures.delete(tile.name);
  pictures.set(tile.name, entry);
  if (pictures.size > 2 * MOST_TILES) pictures.delete(pictures.keys().next().value);
  if (entry.path !== path) {
    entry.path = path;
    get(path).then((answer) => answer.blob()).then(createImageBitmap).then((bitmap) => {
      if (entry.path === path) entry.bitmap = bitmap;
      draw();
    }, () => (entry.path = null));
  }
  return entry.bitmap;
}

function draw() {
  if (!view) return;
  [canvas.width, canvas.height] = [innerWidth * devicePixelRatio, innerHeight * devicePixelRatio];
  const pen = canvas.getContext("2d"), side = map.size_m * view.scale;
  const at = (east, north) => [innerWidth / 2 + (east - view.east) * view.scale, innerHeight / 2 - (north - view.north) * view.scale];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.imageSmoothingEnabled = side < 256;
  const shown = map.tiles.filter((tile) => {
    const [x, y] = at(tile.east, tile.north);
    return tile.epsg === zone() && x > -side && x < innerWidth && y > 0 && y < innerHeight + side;
  });
  if (colour() === "height" && shown.length) ground = Math.round(shown.reduce((most, tile) => (tile.voxels > most.voxels ? tile : most)).ground);
  let drawn = 0;
  pen.fillStyle = "#566074";
  for (const tile of shown) {
    const [x, y] = at(tile.east, tile.north + map.size_m), bitmap = shown.length <= MOST_TILES && load(tile);
    if (bitmap) pen.drawImage(bitmap, x, y, side, side), drawn++;
    else if (shown.length > MOST_TILES) pen.fillRect(x, y, Math.max(side, 2), Math.max(side, 2));
  }
  canvas.dataset.drawn = drawn;
  [pen.strokeStyle, pen.fillStyle, pen.lineWidth, pen.font] = ["#ff4860", "#ff8494", 2, "bold 14px system-ui"];
  hazards.forEach((hazard, index) => {
    const [x, y] = at(hazard.east, hazard.north), radius = Math.max(6, (hazard.length / 2 + 0.3) * view.scale);
    if (hazard.epsg !== zone()) return;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.stroke();
    pen.fillText(index + 1, x + radius + 3, y + 5);
  });
  const metres = 10 ** Math.floor(Math.log10(250 / view.scale)), right = innerWidth - 20;
  [pen.fillStyle, pen.textAlign] = ["#eceff4", "right"];
  pen.fillRect(right - metres * view.scale, innerHeight - 22, metres * view.scale, 2);
  pen.fillText(`${metres} m, north is up`, right, innerHeight - 30);
  $("ramp").hidden = colour() === "image";
  const ends = colour() === "height" ? [ground - 0.5, ground - 0.5 + map.height_span_m].map((z) => `${z} m`) : ["0", "1"];
  [$("low").textContent, $("high").textContent] = ends;
}

canvas.onpointermove = (event) => {
  if (!event.buttons || !view) return;
  view.east -= event.movementX / view.scale;
  view.north += event.movementY / view.scale;
  draw();
};
canvas.onwheel = (event) => {
  event.preventDefault();
  if (!view) return;
  const scale = Math.min(200, Math.max(1e-4, view.scale * Math.exp(-event.deltaY / 400))), change = 1 / view.scale - 1 / scale;
  view = { east: view.east + (event.x - innerWidth / 2) * change, north: view.north - (event.y - innerHeight / 2) * change, scale };
  draw();
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim();
  refresh();
};
$("colour").onchange = onresize = draw;
$("fit").onclick = $("zone").onchange = fit;
refresh();
setInterval(refresh, REFRESH_MS);
