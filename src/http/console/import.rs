//! Importing a board from a file.

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use clap::ValueEnum;

use super::state::ImportPages;
use super::upload::Upload;
use crate::builtin::board::address;
use crate::builtin::board::import::{File, LARGEST_FILE, Options, Report};
use crate::http::html::page::{render_refused, why_refused};
use crate::http::html::text::{Quoting, count};
use crate::http::html::{Problem, Visible, Visitor, render};

pub const PATH: &str = "/admin/boards/import";

#[derive(Template)]
#[template(path = "import/form.html")]
struct FormPage<'a> {
    visitor: &'a Visitor,
    form: &'a Upload,
    refusal: Option<String>,
}

#[derive(Template)]
#[template(path = "import/report.html")]
struct ReportPage<'a> {
    visitor: &'a Visitor,
    report: Report,
}

pub async fn show(visitor: Visitor) -> Response {
    render(&FormPage { visitor: &visitor, form: &Upload::default(), refusal: None })
}

pub async fn submit(
    State(pages): State<ImportPages>,
    visitor: Visitor,
    form: Option<Extension<Upload>>,
) -> Result<Response, Problem> {
    let form = &form.map(|Extension(form)| form).unwrap_or_default();
    let again = |refusal: String| render_refused(&FormPage { visitor: &visitor, form, refusal: Some(refusal) });
    let Some((name, bytes)) = form.file("file") else { return Ok(again("There was no file.".into())) };
    let options = Options {
        format: ValueEnum::from_str(form.text("format"), true).ok(),
        encoding: Some(form.text("encoding").to_owned()).filter(|label| !label.is_empty()),
        date_order: ValueEnum::from_str(form.text("date-order"), true).ok(),
    };
    match pages.admin.boards.import_board(&visitor.by()?, form.text("name"), File { name, bytes, options }).await {
        Ok(report) => Ok(render(&ReportPage { visitor: &visitor, report })),
        Err(error) => Ok(again(why_refused(error)?)),
    }
}
