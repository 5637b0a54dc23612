// Copy buttons. They stay hidden where there is no script or no clipboard.
for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.removeAttribute("hidden");
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling?.textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => {
      button.textContent = "Copy";
    }, 1500);
  });
}

for (const part of document.querySelectorAll("[data-needs-script]")) part.removeAttribute("hidden");

// A notice is shown once: reloading the page, or sharing its address, leaves it out.
const address = new URL(location.href);
for (const name of ["notice", "unsent"].filter((name) => address.searchParams.has(name))) {
  address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

// One box that ticks all those of a name in its form.
for (const all of document.getElementsByTagName("input")) {
  if (all.dataset.tickAll) {
    all.parentElement?.removeAttribute("hidden");
    all.addEventListener("change", () => {
      for (const box of document.getElementsByTagName("input")) {
        if (box.form === all.form && box.name === all.dataset.tickAll && !box.disabled) box.checked = all.checked;
      }
    });
  }
}
