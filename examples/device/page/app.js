const MAX_LOG_LENGTH = 100_000;
const $ = (selector) => document.querySelector(selector);

// Every error of the API is JSON with the same shape, the server's own included.
async function call(method, path, body) {
  const response = await fetch(`api/${path}`, { method, body });
  if (response.status === 401) show("login");
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

function show(part) {
  $("#login").hidden = part !== "login";
  $("main").hidden = part !== "main";
}

// A device may end a line with a lone CR, which a page does not show as a break.
function append(log, text) {
  log.textContent = (log.textContent + text).replace(/\r(?=[^\r\n])/g, "\n").slice(-MAX_LOG_LENGTH);
  log.scrollTop = log.scrollHeight;
}

// What `act` returns or throws goes in the status line.
function onSubmit(selector, act) {
  $(selector).onsubmit = async (event) => {
    event.preventDefault();
    $("#status").textContent = "";
    const outcome = act(new FormData(event.target)).catch((error) => error.message);
    $("#status").textContent = (await outcome) ?? "";
  };
}

let progress;
async function enter() {
  const network = await (await call("GET", "network")).json();
  for (const [name, value] of Object.entries(network)) $("#network").elements[name].value = value;
  progress?.close();
  progress = new EventSource("api/firmware/progress");
  progress.onmessage = (event) => append($("#progress"), `${event.data}\n`);
  progress.onopen = () => show("main");
}

let serial;
function openSerial() {
  return (serial ??= new Promise((resolve, reject) => {
    const socket = new WebSocket(new URL("api/serial", location.href.replace("http", "ws")));
    const decoder = new TextDecoder();
    socket.binaryType = "arraybuffer";
    socket.onmessage = (event) => append($("#console"), decoder.decode(event.data, { stream: true }));
    socket.onopen = () => resolve(socket);
    socket.onclose = () => {
      serial = undefined;
      reject(new Error("the serial port is missing or in use"));
    };
  }));
}

onSubmit("#login", (form) => call("POST", "login", new URLSearchParams(form)).then(enter));
onSubmit("#logout", () => call("POST", "logout").then(() => location.reload()));
onSubmit("#serial", async (form) => (await openSerial()).send(`${form.get("line")}\r`));
onSubmit("#firmware", (form) => call("POST", "firmware", form).then(() => "uploaded"));
onSubmit("#network", async (form) => {
  const json = JSON.stringify(Object.fromEntries(form));
  await call("PUT", "network", new Blob([json], { type: "application/json" }));
  return "saved";
});

enter().catch((error) => ($("#status").textContent = error.message));
