// The knowledge base through the SDK and a browser, and with a real model from Hugging Face.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { addUser, call, connect, heading, newFolder, press, refused, serve, startPostern } from "./harness.js";
import { inspect } from "./looks.js";

const MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
const task = { goal: "Get the web build through on the new runners", task_kind: "debug", project_key: "shop" };
const memory = {
  title: "webpack 4 fails on Node 17 and later because OpenSSL 3 drops MD4",
  summary: "webpack 4 hashes with MD4, which OpenSSL 3 refuses, so the build crashes on Node 17 and later.",
  outcome_type: "fix",
  resolution: "Set output.hashFunction to sha256 in webpack.config.js.",
  error_signatures: ["Error: error:0308010C:digital envelope routines::unsupported"],
  tags: ["build"],
};

const notes = (client) => async (tool, args) => (await call(client, `notes_${tool}`, args)).structuredContent;

function article(chapters) {
  const paragraph = (n) => `<p>${`Row ${n} of the tulips is planted in autumn, where water drains well. `.repeat(6)}</p>`;
  const chapter = (_, n) => `<h2>Bed ${n}</h2>${Array.from({ length: 5 }, (_, m) => paragraph(`${n}x${m}`)).join("")}`;
  return `<title>Tulips</title><nav>Menu</nav><article>${Array.from({ length: chapters }, chapter).join("")}</article>`;
}

test("a team saves texts and pages, learns from a lesson, and sees it all in the console", async (t) => {
  const site = await serve(t, ({ url }, response) => {
    response.writeHead(url === "/dead" ? 404 : 200, { "content-type": "text/html" });
    response.end(article(url === "/long" ? 100 : 1));
  });
  const postern = await startPostern(t, { settings: 'network.pages = ["127.0.0.1/32"]' });
  const ask = notes((await connect(t, postern)).client);

  const saves = [
    [{ content: "鬱金香的球根要在秋天種下。Tulips rot in wet soil." }, "created", false, true],
    [{ content: `${site}/short`, type: "url" }, "created", true, true],
    [{ content: `${site}/dead`, type: "url" }, "created", false, false],
    [{ content: `${site}/short?utm_source=mail`, type: "url" }, "duplicate", true, true],
    [{ content: `${site}/long`, type: "url" }, "split", true, true],
  ];
  let whole;
  for (const [args, ...states] of saves) {
    const saved = await ask("add_item", args);
    assert.deepEqual([saved.status, saved.page_read, saved.has_summary], states);
    const items = await Promise.all(saved.ids.map((item_id) => ask("get_item", { item_id })));
    for (const item of items) assert.deepEqual([item.page_read, item.has_summary], states.slice(1));
    whole = items.map((item) => item.content).join("");
  }
  assert.ok(whole.length > 200_000);
  assert.equal(whole.match(/Row \d+x\d of the tulips is planted in autumn, where water drains well\./g).length, 3000);

  const lesson = { mode: "auto", source_run_key: "1", task, memory };
  const { id } = await ask("write_task_memory", lesson);
  const { client: viewer } = await connect(t, await addUser(t, postern, "sam@example.com", "viewer"));
  const met = { goal: "CI is red", task_kind: "debug", error_signatures: ["digital envelope routines::unsupported"] };
  assert.equal((await notes(viewer)("recall_for_task", { mode: "debug", task: met })).project_memories[0].id, id);
  assert.equal((await notes(viewer)("validate_task_memory", lesson)).accepted, true);
  await refused(viewer, "forbidden", "notes_write_task_memory", lesson);
  await ask("write_task_memory", { mode: "manual", task, memory: { summary: "Node is at v22.1.", outcome_type: "fix" } });

  const { page } = postern;
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
  await page.goto(new URL("/notes", postern.url).href);
  await inspect(page, "notes-listed");
  await follow(`${site}/dead`);
  await page.getByText("HTTP 404").waitFor();
  await inspect(page, "note-unread");
  await follow("Notes");
  await follow("Add a note");
  await page.getByLabel("Text or URL").fill("Pin webpack until the Node build is mended.");
  await inspect(page, "note-new");
  await press(page, "Save");
  await page.getByText("Saved.").waitFor();
  await follow("Edit");
  await page.getByLabel("Text").fill("# Build\n**Pin** webpack:\n```\nnpm i webpack@4\n```\n| Node | Works |\n|-|-|\n| 16 | yes |");
  await inspect(page, "note-edit");
  await press(page, "Save");
  await page.getByRole("link", { name: "Version 1" }).waitFor();
  await inspect(page, "note-formatted");
  await follow("Notes");
  await page.getByLabel("Search the notes").fill("webpack 球根");
  await press(page, "Search");
  await inspect(page, "notes-found");
  await follow(memory.title);
  await inspect(page, "note-memory");
  await follow("Notes");
  await follow("Receipts");
  await inspect(page, "receipts");
  await follow("Node is at v22.1.");
  await inspect(page, "receipt");
  await page.getByLabel("Title").fill("The runners' Node");
  await press(page, "Promote to a memory");
  await heading(page, "The runners' Node");

  await t.test("and imports a board there", async () => {
    const file = join(newFolder(t), "tasks.csv");
    writeFileSync(file, "Our tasks\nName,Status,Due,Tags\nBuy bulbs,Doing,2020-05-01,garden\n換水,Done,,\n");
    await follow("Boards");
    await follow("Import a board");
    await page.getByLabel("File", { exact: true }).setInputFiles(file);
    await page.getByLabel("Name of the new board").fill("garden");
    await press(page, "Preview");
    await heading(page, "Preview");
    await inspect(page, "board-preview");
    await press(page, "Import");
    await heading(page, "Imported garden");
    await inspect(page, "board-imported");
    await follow("Open the board");
    await page.getByText("overdue").waitFor();
    await inspect(page, "board-garden");
    await follow("Add a card");
    await page.getByLabel("Name").fill("Plant the bulbs");
    await page.getByLabel("Due").fill("2030-10-01");
    await page.getByLabel("Description").fill("A hand deep.\n- [ ] North bed");
    await inspect(page, "card-new");
    await press(page, "Add the card");
    await page.getByLabel("Column").selectOption("Done");
    await press(page, "Move");
    await follow("Edit");
    await page.getByLabel("Tags").fill("garden, autumn");
    await press(page, "Save");
    await page.getByLabel("Add a comment").fill("All but the last row.");
    await press(page, "Comment");
    await page.getByText("Your comment is added.").waitFor();
    await inspect(page, "card");
    const card = (await call(viewer, "board_fetch", { board: "garden", id: "T-003" })).structuredContent;
    const changed = card.history.map(({ changes }) => changes.map(({ field }) => field));
    assert.deepEqual([card.properties.Due.start, changed], ["2030-10-01", [["Tags"], ["column"], []]]);
  });
});

test("a real model finds notes by their meaning, across languages", async (t) => {
  const names = /^(HF_|SSL_CERT_|https?_proxy$)/i;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => names.test(name)));
  const postern = await startPostern(t, { env, settings: `notes.embedding.model = "${MODEL}"` });
  const ask = notes((await connect(t, postern)).client);
  for (const content of ["我家的小貓整天都在睡覺。", "The invoice is due at the end of March.", "Tulip bulbs rot in wet soil."]) {
    await ask("add_item", { content });
  }
  const search = (query) => ask("search_knowledge", { query });
  for (let notice; (notice = (await search("ready")).notice); await sleep(2000)) {
    assert.match(notice, /still being loaded|so far|in time/);
  }
  for (const [query, id] of Object.entries({ "a lazy kitten": 1, 什麼時候要付款: 2, "growing flowers": 3 })) {
    const { searches, results } = await search(query);
    assert.deepEqual([searches, results[0]?.id], [["keyword", "semantic"], id], query);
  }
});
