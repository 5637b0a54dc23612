// A form that needs a passkey first asks the server what to sign, and is then sent with the answer.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement) || !(submitter instanceof HTMLButtonElement)) return;
  const hasTicked = Array.from(form.elements).some((control) => control.matches("[data-passkey]:checked"));
  if (!(form.hasAttribute("data-passkey") || hasTicked) || submitter.value === "deny" || submitter.hidden) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector("[role=alert]")?.remove();
  const fields = new URLSearchParams();
  for (const [name, value] of new FormData(form, submitter)) fields.append(name, String(value));
  try {
    await addPasskeyAnswers(form.action, fields);
    sendFields(form.action, fields);
  } catch (error) {
    const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
    notice.textContent = whyPasskeyFailed(error);
    (submitter.closest(".buttons, .actions") ?? form.lastElementChild)?.after(notice);
    notice.scrollIntoView({ block: "nearest" });
  }
  form.ariaBusy = null;
});

/** @param {string} action @param {URLSearchParams} fields */
async function addPasskeyAnswers(action, fields) {
  const body = new URLSearchParams([...fields, ["ask", "true"]]);
  const reply = await fetch(action, { method: "POST", body, redirect: "manual" });
  // Any other reply is a page that says what is wrong, and sending the form will show it.
  if (!reply.headers.get("content-type")?.startsWith("application/json")) return;
  const { error, ticket, get, create } = await reply.json();
  if (error) throw new Error(error);
  if (!window.PublicKeyCredential?.parseRequestOptionsFromJSON) {
    throw new Error("This browser cannot use passkeys here. Update it, and open the gateway at its https address.");
  }
  fields.set("ticket", ticket);
  if (get) {
    const publicKey = PublicKeyCredential.parseRequestOptionsFromJSON(get);
    fields.set("assertion", JSON.stringify(await navigator.credentials.get({ publicKey })));
  }
  if (create) {
    const publicKey = PublicKeyCredential.parseCreationOptionsFromJSON(create);
    fields.set("credential", JSON.stringify(await navigator.credentials.create({ publicKey })));
  }
}

/** Sends what was signed, whatever has become of the form since. @param {string} action @param {URLSearchParams} fields */
function sendFields(action, fields) {
  const form = Object.assign(document.createElement("form"), { method: "post", action, hidden: true });
  for (const [name, value] of fields) form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  document.body.appendChild(form).submit();
}

/** @param {unknown} error */
function whyPasskeyFailed(error) {
  if (error instanceof TypeError) return "Postern could not be reached. Nothing was changed.";
  if (!(error instanceof DOMException)) return error instanceof Error ? error.message : String(error);
  if (error.name === "InvalidStateError") return "That device has a passkey of yours already. Choose another.";
  if (error.name === "SecurityError") return `Passkeys do not work at ${location.host}. Open the gateway at its own address.`;
  return "The passkey was not used, and nothing was changed. Try again.";
}
