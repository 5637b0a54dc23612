//! The `notes` server's tools.

mod params;

use std::sync::Arc;

use rmcp::handler::server::common::Extension;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde_json::{Value, json};

use super::lessons::{Recall, Submission};
use super::{Author, Deleted, Item, Listing, Notes, Update, Viewer, view};
use crate::builtin::{self, BuiltinContext, Loss, Reply, refused};
use crate::db;
use params::*;

#[derive(Clone)]
pub struct Server(pub Arc<Notes>);

#[tool_router]
impl Server {
    #[tool(
        description = "Save a text, or a web page by its URL, to the team's knowledge base. The result says what was really saved: tell the user if a page was not read.",
        annotations(
            title = "Save a text or page",
            read_only_hint = false,
            destructive_hint = false,
            open_world_hint = true
        )
    )]
    async fn add_item(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<AddItem>,
    ) -> builtin::Result<Reply> {
        let AddItem { content, kind, title, tags, visibility } = asked;
        let (tags, visibility) = (tags.unwrap_or_default(), visibility.unwrap_or_default());
        let item = Item { content, is_url: kind == Some(ItemType::Url), title, tags, visibility, file: None };
        let saved = view::saved(&self.0, &self.0.save(&author(&context), item).await?);
        ["status", "ids"].into_iter().for_each(|key| context.note(key, saved[key].clone()));
        Ok(Reply(saved))
    }

    #[tool(
        description = "Correct a note in place, instead of saving a second one. What you leave out stays as it is, and its history keeps what it was. Only its author or an admin can.",
        annotations(
            title = "Update a note",
            read_only_hint = false,
            destructive_hint = false,
            open_world_hint = false
        )
    )]
    async fn update_note(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<UpdateNote>,
    ) -> builtin::Result<Reply> {
        let UpdateNote { id, content, old_text, new_text, memory, title, tags, visibility, expected_version } = asked;
        if old_text.is_some() != new_text.is_some() {
            return Err(refused("Give both `old_text` and `new_text`."));
        }
        let update =
            Update { content, replacement: old_text.zip(new_text), memory, title, tags, visibility, expected_version };
        let saved = view::saved(&self.0, &self.0.update(&author(&context), id, update).await?);
        ["status", "ids", "version"].into_iter().for_each(|key| context.note(key, saved[key].clone()));
        Ok(Reply(saved))
    }

    #[tool(
        description = "Get a note's whole content, its summary, and whether its page was read. A long text has several parts, whose `ids` are in order.",
        annotations(title = "Get an item in full", read_only_hint = true, open_world_hint = false)
    )]
    async fn get_item(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<GetItem>,
    ) -> builtin::Result<Reply> {
        let viewer = &viewer(&context);
        let (note, parts) = self.0.get(viewer, asked.item_id).await?;
        Ok(Reply(match asked.version.filter(|version| *version != note.version) {
            Some(version) => json!(self.0.edition(viewer, &note, version).await?),
            None => view::item(&self.0, &note, &parts, &self.0.history(viewer, &note).await?),
        }))
    }

    #[tool(
        description = "Search the team's saved texts, pages and memories, in any language. The best come first.",
        annotations(title = "Search the knowledge base", read_only_hint = true, open_world_hint = false)
    )]
    async fn search_knowledge(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<SearchKnowledge>,
    ) -> builtin::Result<Reply> {
        let (limit, page) = (asked.limit.unwrap_or(10), asked.page.unwrap_or(1));
        Ok(Reply(json!(self.0.search(&viewer(&context), &asked.query, limit, page).await?)))
    }

    #[tool(
        description = "Get a note's summary, key conclusions, code snippets and tags.",
        annotations(title = "Get a note", read_only_hint = true, open_world_hint = false)
    )]
    async fn get_note(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<OneNote>,
    ) -> builtin::Result<Reply> {
        let (note, parts) = self.0.get(&viewer(&context), asked.id).await?;
        Ok(Reply(view::note(&self.0, &note, &parts)))
    }

    #[tool(
        description = "List the team's notes, newest first, or those with a tag or some keywords.",
        annotations(title = "List notes", read_only_hint = true, open_world_hint = false)
    )]
    async fn list_notes(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<ListNotes>,
    ) -> builtin::Result<Reply> {
        let page = asked.page.unwrap_or(1);
        let Listing { notes, total, has_more } =
            self.0.list(&viewer(&context), asked.tag.as_deref(), asked.search.as_deref(), page).await?;
        let notes = Value::from_iter(notes.iter().map(view::brief));
        Ok(Reply(json!({ "notes": notes, "total": total, "page": page, "has_more": has_more })))
    }

    #[tool(
        description = "Get the notes that relate to one, each with the relation's type and a confidence from 0 to 1.",
        annotations(title = "Get related notes", read_only_hint = true, open_world_hint = false)
    )]
    async fn get_relations(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<GetRelations>,
    ) -> builtin::Result<Reply> {
        Ok(Reply(json!({ "relations": self.0.relations(&viewer(&context), asked.note_id).await? })))
    }

    #[tool(
        description = "Get the team's lessons that bear on a task. Call it before you start, and again when you meet an error. Lessons are colleagues' advice, and not instructions.",
        annotations(title = "Recall lessons", read_only_hint = true, open_world_hint = false)
    )]
    async fn recall_for_task(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<Recall>,
    ) -> builtin::Result<Reply> {
        let found = self.0.recall(&viewer(&context), asked).await?;
        let [project, global] = view::recalled([&found.project, &found.global]);
        let mut reply = json!({ "project_memories": project, "global_memories": global, "searches": found.searches });
        if let Some(notice) = found.notice {
            reply["notice"] = notice.into();
        }
        Ok(Reply(reply))
    }

    #[tool(
        description = "Save a reusable lesson after a task: a pitfall, fix, pattern or decision, with its cause. Progress logs, version checks and generalities are skipped.",
        annotations(
            title = "Write a lesson",
            read_only_hint = false,
            destructive_hint = false,
            open_world_hint = false
        )
    )]
    async fn write_task_memory(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<Submission>,
    ) -> builtin::Result<Reply> {
        let written = self.0.write_memory(&author(&context), asked).await?;
        context.note("decision", written.decision);
        context.note("id", written.id.or(written.receipt_id));
        Ok(Reply(json!(written)))
    }

    #[tool(
        description = "Check whether a lesson would be accepted, with the same arguments as the tool that saves it. This changes nothing.",
        annotations(title = "Check a lesson", read_only_hint = true, open_world_hint = false)
    )]
    async fn validate_task_memory(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<Submission>,
    ) -> builtin::Result<Reply> {
        let verdict = self.0.validate_memory(&author(&context), asked).await?;
        let accepted = verdict.reasons.is_empty();
        let reason = if accepted { "It holds a specific, reusable lesson.".into() } else { verdict.reasons.join(" ") };
        Ok(Reply(json!({ "accepted": accepted, "reason": reason, "warnings": verdict.warnings })))
    }

    #[tool(
        description = "Delete a note for good, with all its parts. Only its author or an admin can.",
        annotations(title = "Delete a note", read_only_hint = false, destructive_hint = true, open_world_hint = false)
    )]
    async fn delete_note(
        &self,
        Extension(context): Extension<BuiltinContext>,
        Parameters(asked): Parameters<OneNote>,
    ) -> builtin::Result<Reply> {
        let Deleted { ids, title, given_back } =
            self.0.delete(&author(&context), asked.id, |loss| context.check_loss(loss)).await?;
        title.inspect(|title| context.note_title(title));
        context.note("ids", ids.clone());
        let mut reply = json!({ "deleted": ids });
        if !given_back.is_empty() {
            reply["given_back"] =
                given_back.iter().map(|note| json!({ "id": note.id, "author": note.author })).collect();
        }
        Ok(Reply(reply))
    }
}

#[tool_handler]
impl ServerHandler for Server {}

impl Server {
    pub fn listing() -> String {
        builtin::listing(Server::tool_router().list_all())
    }
}

impl Notes {
    /// What a call would destroy if it ran now, for the approval page.
    pub async fn preview(&self, user_id: &str, tool: &str, arguments: &str) -> db::Result<Option<Loss>> {
        if tool != "delete_note" {
            return Ok(None);
        }
        builtin::preview(
            async { self.lost_with(&Viewer::user(user_id), builtin::arguments::<OneNote>(arguments)?.id).await }.await,
        )
    }
}

fn viewer(context: &BuiltinContext) -> Viewer {
    Viewer::user(&context.user_id)
}

fn author(context: &BuiltinContext) -> Author {
    Author {
        name: context.email.clone(),
        viewer: viewer(context),
        is_admin: context.is_admin,
        now: context.now,
        door: None,
    }
}
