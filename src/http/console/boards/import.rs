//! Importing a board from a file, after a preview.

use std::io::Read;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use clap::ValueEnum;

use crate::builtin::board::import::{File, Format, LARGEST_FILE, Options, Report};
use crate::builtin::board::{Kind, address};
use crate::crypto;
use crate::http::console::guard::Repeatable;
use crate::http::console::state::ImportPages;
use crate::http::console::upload::Upload;
use crate::http::html::page::{render_refused, why_refused};
use crate::http::html::text::{Quoting, count};
use crate::http::html::{Problem, Visible, Visitor, render};

pub const PATH: &str = "/admin/boards/import";

#[derive(Template)]
#[template(path = "import/form.html")]
struct FormPage<'a> {
    visitor: &'a Visitor,
    form: &'a Upload,
    /// The file travels in the form from one preview to the next, so that the server keeps nothing. Name and content.
    kept: Option<(String, String)>,
    format: Option<Format>,
    preview: Option<Report>,
    refusal: Option<String>,
}

#[derive(Template)]
#[template(path = "import/report.html")]
struct ReportPage<'a> {
    visitor: &'a Visitor,
    report: &'a Report,
}

pub async fn show(visitor: Visitor) -> Response {
    render(&FormPage {
        visitor: &visitor,
        form: &Upload::default(),
        kept: None,
        format: None,
        preview: None,
        refusal: None,
    })
}

pub async fn submit(
    State(pages): State<ImportPages>,
    visitor: Visitor,
    form: Option<Extension<Upload>>,
) -> Result<Response, Problem> {
    let form = &form.map(|Extension(form)| form).unwrap_or_default();
    let mut page = FormPage { visitor: &visitor, form, kept: None, format: None, preview: None, refusal: None };
    let sent = form.clone();
    let Ok(Some((name, bytes, packed))) = tokio::task::spawn_blocking(move || file_of(&sent)).await else {
        return Ok(render_refused(&FormPage { refusal: Some("There was no file.".into()), ..page }));
    };
    let text = |field| Some(form.text(field).to_owned()).filter(|text| !text.is_empty());
    let options = Options {
        format: ValueEnum::from_str(form.text("format"), true).ok(),
        encoding: text("encoding"),
        date_order: ValueEnum::from_str(form.text("date-order"), true).ok(),
        decimal_mark: ValueEnum::from_str(form.text("decimal-mark"), true).ok(),
        title: text("title"),
        status: text("status"),
        subheadings: ValueEnum::from_str(form.text("subheadings"), true).ok(),
    };
    let (file, boards, by) = (File { name: name.clone(), bytes, options }, &pages.admin.boards, &visitor.by()?);
    (page.kept, page.format) = (Some((name, packed)), file.format().ok());
    let report = match form.text("action") {
        "import" => match boards.import_board(by, form.text("name"), file).await {
            Ok(report) => return Ok(render(&ReportPage { visitor: &visitor, report: &report })),
            refused => refused,
        },
        _ => boards.preview_import(by, form.text("name"), file).await,
    };
    Ok(match report {
        Ok(report) => (Extension(Repeatable), render(&FormPage { preview: Some(report), ..page })).into_response(),
        Err(error) => render_refused(&FormPage { refusal: Some(why_refused(error)?), ..page }),
    })
}

/// The name and content of the file that was chosen or kept, and that content packed for the next form.
fn file_of(form: &Upload) -> Option<(String, Bytes, String)> {
    if let Some((name, bytes)) = form.file("file") {
        let packed = crypto::encode(zstd::encode_all(&bytes[..], 1).ok()?);
        return Some((name, bytes, packed));
    }
    let (packed, mut bytes) = (crypto::decode(form.text("packed")).filter(|packed| !packed.is_empty())?, Vec::new());
    zstd::Decoder::new(&packed[..]).ok()?.take(LARGEST_FILE.as_u64() + 1).read_to_end(&mut bytes).ok()?;
    Some((form.text("file-name").into(), bytes.into(), form.text("packed").into()))
}
