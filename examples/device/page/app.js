const MAX_LOG_LENGTH = 100_000;
const $ = (selector) => document.querySelector(selector);
const say = (text) => ($("#status").textContent = text);

// The API's own errors are written for the owner. These come from the server or the network.
const TROUBLE = {
  0: "The gateway did not answer. Check its power and its connection.",
  408: "The connection was too slow. Try again.",
  413: "That file is too large to be firmware for this gateway.",
  500: "Something went wrong in the gateway. Its log says what.",
  503: "The gateway is busy or restarting. Try again in a moment.",
  507: "The gateway has no room for that file.",
};

// `fetch` cannot tell how far an upload has come.
function call(method, path, body, onProgress = null) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, `api/${path}`);
    request.responseType = "json";
    request.upload.onprogress = onProgress;
    request.onloadend = () => {
      const { status, response } = request;
      if (status >= 200 && status < 300) return resolve(response);
      const hasEnded = status === 401 && path !== "login";
      if (hasEnded) leave();
      const words = hasEnded ? "Your session has ended. Log in again." : TROUBLE[status];
      reject(Object.assign(new Error(words ?? response?.error ?? TROUBLE[500]), { status }));
    };
    request.send(body);
  });
}

// A device may end a line with a lone CR, which a page does not show as a break.
function append(log, text) {
  log.textContent = (log.textContent + text).replace(/\r(?=[^\r\n])/g, "\n").slice(-MAX_LOG_LENGTH);
  log.scrollTop = log.scrollHeight;
}

// What `act` throws goes in the status line. Meanwhile the form cannot be sent again.
function onSubmit(selector, act) {
  const [form, button] = [$(selector), $(`${selector} button`)];
  form.onsubmit = async (event) => {
    event.preventDefault();
    say("");
    button.disabled = true;
    await act(new FormData(form)).catch((error) => say(error.message));
    button.disabled = false;
  };
}

let progress;
async function enter() {
  const network = await call("GET", "network");
  for (const [name, value] of Object.entries(network)) $("#network").elements[name].value = value;
  progress?.close();
  progress = new EventSource("api/firmware/progress");
  progress.onmessage = (event) => append($("#progress"), `${event.data}\n`);
  progress.addEventListener("status", (event) => say(event.data));
  progress.onopen = () => {
    $("#offline").hidden = true;
    $("#login").reset();
    show("main");
  };
  // The stream ends with the session, and with the service. Any call tells which it was.
  progress.onerror = () =>
    call("GET", "network").catch((error) => (error.status ? say(error.message) : ($("#offline").hidden = false)));
}

function leave() {
  progress?.close();
  $("#progress").textContent = $("#console").textContent = "";
  show("login");
}

function show(part) {
  $("#login").hidden = part !== "login";
  $("main").hidden = part !== "main";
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
      reject(new Error("The serial port is missing, or someone else is using it."));
    };
  }));
}

onSubmit("#login", (form) => call("POST", "login", new URLSearchParams(form)).then(enter));
onSubmit("#logout", () => call("POST", "logout").then(() => location.reload()));
onSubmit("#serial", async (form) => (await openSerial()).send(`${form.get("line")}\r`));

onSubmit("#network", async (form) => {
  const json = new Blob([JSON.stringify(Object.fromEntries(form))], { type: "application/json" });
  await call("PUT", "network", json).catch((error) => {
    throw error.status === 422 ? new Error("The address must be four numbers up to 255, like 192.168.1.1.") : error;
  });
  say("The settings are saved.");
});

// From the end of the upload on, the progress stream says what happens.
onSubmit("#firmware", async (form) => {
  const bar = Object.assign($("#firmware progress"), { hidden: false, value: 0 });
  $("#progress").textContent = "";
  say(`Uploading ${form.get("image").name}…`);
  const onProgress = ({ loaded, total }) => (bar.value = loaded / total);
  await call("POST", "firmware", form, onProgress).finally(() => (bar.hidden = true));
});

enter().catch((error) => error.status === 401 || say(error.message));
