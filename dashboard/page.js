// What Streamlit's own widgets can't do: the rear camera, copying, and keeping a token.
document.addEventListener("click", (event) => {
  const picker = event.target.closest("[data-pick]");
  if (picker) {
    // A file input needs no camera permission and no HTTPS.
    const input = document.querySelector(".st-key-uploader input[type=file]");
    input.accept = "image/*";
    if (picker.dataset.pick === "camera") input.setAttribute("capture", "environment");
    else input.removeAttribute("capture");
    input.click();
  }
  const copier = event.target.closest("[data-copy]");
  if (copier) {
    copier.previousElementSibling.select();
    document.execCommand("copy"); // navigator.clipboard exists only under HTTPS
    copier.classList.add("done");
  }
});

// Android may drop the connection while the camera is open, and Streamlit would then drop the
// photo. Hold it back until the connection has returned.
document.addEventListener("change", (event) => {
  if (event.target.type !== "file") return;
  const ready = "[data-test-connection-state=CONNECTED][data-test-script-state=notRunning]";
  if (document.querySelector(ready)) return;
  event.stopPropagation();
  const held = new DataTransfer();
  for (const file of event.target.files) held.items.add(file);
  document.body.classList.add("holding");
  const timer = setInterval(() => {
    const input = document.querySelector(`${ready} .st-key-uploader input[type=file]`);
    if (!input) return;
    clearInterval(timer);
    document.body.classList.remove("holding");
    input.files = held.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }, 300);
}, true);

function keepToken(name, token) {
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `${name}=${token}; Path=/; SameSite=Strict${secure}`;
}
