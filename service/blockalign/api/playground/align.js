// The upper half: a photo or the webcam, and what /align says of it.

import { byId, call, element, say } from "./shared.js";

const LONGEST_SIDE = 1400;
const canvas = byId("canvas");
let photo = null; // the file on show
let shown = null; // its picture and result
let camera = null;
let latest = 0;

const route = (path) =>
  byId("model").value ? `${path}?model=${encodeURIComponent(byId("model").value)}` : path;
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function showCommand() {
  const key = byId("key").value ? ' -H "Authorization: Bearer $BLOCKALIGN_API_KEY"' : "";
  const file = quoted(`@${photo?.name ?? "photo.jpg"}`);
  const url = quoted(new URL(route("align"), location.href).href);
  byId("curl").textContent = `curl --data-binary ${file}${key} ${url}`;
}

function draw() {
  if (!shown) return;
  const { picture, result } = shown;
  const { width, height } = result.image;
  const scale = LONGEST_SIDE / Math.max(width, height);
  Object.assign(canvas, { width: width * scale, height: height * scale, hidden: false });
  byId("hint").hidden = true;
  const pen = canvas.getContext("2d");
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  const label = (text, x, y, size, textAlign) => {
    Object.assign(pen, { font: `${size}px system-ui`, textAlign, lineWidth: size / 4 });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  };
  result.faces.forEach((face, number) => {
    const dot = Math.max((face.box.width * scale) / 70, 2);
    pen.fillStyle = face.confidence >= 0.5 ? "#28ff6e" : "#ffb000";
    const [left, top] = [(face.box.x + face.box.width / 2) * scale, Math.max(face.box.y * scale, 32)];
    if (result.faces.length > 1) label(number + 1, left, top, 32, "center");
    const places = face.landmarks.map(({ name, x, y }) => [name, (x + 0.5) * scale, (y + 0.5) * scale]);
    for (const [, x, y] of places) {
      pen.lineWidth = dot / 1.5;
      pen.beginPath();
      pen.arc(x, y, dot, 0, 2 * Math.PI);
      pen.stroke();
      pen.fill();
    }
    if (byId("names").checked && number === 0) drawNames(pen, label, face.box, scale, places);
  });
}

// Names stand in a column on either side of the face, each with a line to its point.
function drawNames(pen, label, box, scale, places) {
  const size = 30;
  pen.fillStyle = "#fff";
  for (const onLeft of [true, false]) {
    const side = places.filter(([name]) => name.startsWith("right") === onLeft);
    const edge = (onLeft ? box.x : box.x + box.width) * scale;
    const x = Math.min(Math.max(edge, 10 * size), canvas.width - 10 * size);
    const gap = Math.max((box.height * scale) / side.length, 1.3 * size);
    const top = Math.max(Math.min(box.y * scale, canvas.height - gap * side.length), 0);
    side.sort((a, b) => a[2] - b[2]).forEach(([name, ...point], row) => {
      const y = top + (row + 0.8) * gap;
      Object.assign(pen, { strokeStyle: "#ffffffb0", lineWidth: 1.5 });
      pen.beginPath();
      pen.moveTo(...point);
      pen.lineTo(x, y - size / 3);
      pen.stroke();
      pen.strokeStyle = "#000";
      label(name, x, y, size, onLeft ? "right" : "left");
    });
  }
}

function describe(face, number) {
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((text) => element(tag, {}, text)));
  const angles = Object.entries(face.pose).map(([name, angle]) => `${name} ${Math.round(angle)}°`);
  const title = `Face ${number + 1}: confidence ${face.confidence.toFixed(2)}, ${angles.join(", ")}`;
  const rows = face.landmarks.map(({ name, x, y }) => row("td", name, x.toFixed(1), y.toFixed(1)));
  const table = element("table", {}, row("th", "Landmark", "x", "y"), ...rows);
  return element("details", { open: number === 0 }, element("summary", {}, title), table);
}

// Browsers cannot show every format that the service reads, so then the service draws it.
const pictureOf = (file) =>
  createImageBitmap(file).catch(async () => {
    const overlay = await call(route("align/overlay"), { method: "POST", body: file });
    return createImageBitmap(await overlay.blob());
  });

async function align(file) {
  const ticket = ++latest;
  photo = file;
  showCommand();
  try {
    const began = performance.now();
    const response = await call(route("align"), { method: "POST", body: file });
    const result = await response.json();
    const trip = (performance.now() - began).toFixed(0);
    const picture = await pictureOf(file);
    if (ticket !== latest) return true;
    shown?.picture.close();
    shown = { picture, result };
    draw();
    const steps = response.headers.get("Server-Timing").replaceAll(/;dur=([\d.]+)/g, " $1 ms");
    const count = `${result.faces.length} face${result.faces.length === 1 ? "" : "s"}`;
    say(byId("summary"), `${count} by ${result.model}: ${steps}; ${trip} ms there and back.`);
    byId("faces").replaceChildren(...result.faces.map(describe));
    return true;
  } catch (error) {
    if (ticket !== latest) return true;
    [shown, canvas.hidden, byId("hint").hidden] = [null, true, false];
    byId("faces").replaceChildren();
    say(byId("summary"), error.message, true);
    return false;
  }
}

function stopCamera() {
  camera?.getTracks().forEach((track) => track.stop());
  camera = null;
  byId("webcam").ariaPressed = "false";
  byId("summary").ariaLive = "polite";
}

async function runCamera() {
  if (!navigator.mediaDevices) throw new Error("browsers allow it only on HTTPS or localhost");
  const stream = (camera = await navigator.mediaDevices.getUserMedia({ video: true }));
  byId("webcam").ariaPressed = "true";
  byId("summary").ariaLive = "off"; // A screen reader would read out every frame.
  const video = element("video", { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  const frame = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  while (camera === stream) {
    frame.getContext("2d").drawImage(video, 0, 0);
    const file = await frame.convertToBlob({ type: "image/jpeg", quality: 0.85 });
    if (camera === stream && !(await align(file))) stopCamera();
    await new Promise(requestAnimationFrame);
  }
}

function take(files) {
  if (!files.length) return;
  stopCamera();
  align(files[0]);
}

byId("choose").onclick = () => byId("photo").click();
byId("photo").onchange = (event) => take(event.target.files);
document.onpaste = (event) => take(event.clipboardData.files);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (event.target.type === "file") return;
  event.preventDefault();
  take(event.dataTransfer.files);
};
byId("webcam").onclick = () =>
  camera
    ? stopCamera()
    : runCamera().catch((error) => {
        stopCamera();
        say(byId("summary"), `The webcam did not start: ${error.message}.`, true);
      });
byId("names").onchange = draw;
byId("model").onchange = () => (photo ? align(photo) : showCommand());
byId("key").addEventListener("input", showCommand);
byId("copy").onclick = async () => {
  getSelection().selectAllChildren(byId("curl")); // Without HTTPS, Ctrl-C still works.
  await navigator.clipboard?.writeText(byId("curl").textContent);
};
showCommand();
