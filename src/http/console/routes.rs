//! Every page, and who may use it.

use super::*;
use crate::http::html::Access::{Admin, Anyone, Auditor, SignedIn};

pub fn all() -> Pages<Console> {
    let pages = Pages::new()
        // Signing in
        .get(Anyone, "/sign-in", sign_in::show)
        .post(Anyone, "/sign-in", sign_in::submit)
        .post(Anyone, "/sign-in/passkey", sign_in::with_passkey)
        .post(Anyone, "/sign-in/provider", provider::leave)
        .get(Anyone, crate::identity::provider::CALLBACK_PATH, provider::callback)
        .post(Anyone, "/sign-out", sign_in::sign_out)
        .get(Anyone, "/setup/{token}", links::show_setup)
        .post(Anyone, "/setup/{token}", links::submit_setup)
        .get(Anyone, "/invite/{token}", links::show_invitation)
        .post(Anyone, "/invite/{token}", links::submit_invitation)
        // Accounts at upstreams
        .get(SignedIn, "/connect/{upstream}", accounts::connect)
        .post(SignedIn, "/connect/{upstream}", accounts::set_key)
        .get(Anyone, "/connect/{upstream}/callback", accounts::callback)
        .post(SignedIn, "/connect/{upstream}/disconnect", accounts::disconnect)
        .get(Anyone, "/connect/{upstream}/client.json", accounts::client_document)
        // Each person's own
        .get(SignedIn, "/", home::show)
        .get(SignedIn, home::PATH, home::show)
        .post(SignedIn, "/editors/{id}/revoke", home::revoke)
        .get(SignedIn, "/account", profile::show)
        .post(SignedIn, "/account/password", profile::change_password)
        .post(SignedIn, "/account/passkeys", passkeys::add)
        .post(SignedIn, "/account/passkeys/{id}/remove", passkeys::remove)
        .post(SignedIn, "/account/tokens", profile::create_token)
        .post(SignedIn, "/account/tokens/{id}/revoke", profile::revoke_token)
        // Boards
        .get(SignedIn, "/boards", boards::list::show)
        .get(SignedIn, "/boards/{name}", boards::columns::show)
        .get(SignedIn, "/boards/{name}/new", boards::edit::new)
        .post(SignedIn, "/boards/{name}/new", boards::edit::add)
        .get(SignedIn, "/boards/{name}/{id}", boards::card::show)
        .post(SignedIn, "/boards/{name}/{id}", boards::card::act)
        .get(SignedIn, "/boards/{name}/{id}/edit", boards::edit::form)
        .post(SignedIn, "/boards/{name}/{id}/edit", boards::edit::submit)
        // Notes
        .get(SignedIn, "/notes", notes::read::list)
        .get(SignedIn, notes::NEW, notes::write::form)
        .post(SignedIn, notes::NEW, notes::write::add)
        .get(SignedIn, "/notes/receipts", notes::receipts::list)
        .get(SignedIn, "/notes/receipts/{id}", notes::receipts::show)
        .post(SignedIn, "/notes/receipts/{id}", notes::receipts::promote)
        .post(SignedIn, "/notes/receipts/{id}/delete", notes::receipts::delete)
        .get(SignedIn, "/notes/{id}", notes::read::show)
        .get(SignedIn, "/notes/{id}/edit", notes::edit::form)
        .post(SignedIn, "/notes/{id}/edit", notes::edit::submit)
        .get(SignedIn, "/notes/{id}/versions/{version}", notes::read::version)
        .post(SignedIn, "/notes/{id}/retry", notes::write::retry)
        .post(SignedIn, "/notes/{id}/delete", notes::write::delete)
        // Approvals
        .get(SignedIn, "/approvals", approval::inbox::show)
        .post(SignedIn, "/approvals", approval::decide::several)
        .get(SignedIn, "/approvals/changes", approval::live::changes)
        .get(SignedIn, "/approvals/{id}", approval::page::show)
        .post(SignedIn, "/approvals/{id}", approval::decide::one)
        .post(SignedIn, "/approvals/{id}/withdraw", approval::decide::withdraw)
        .post(SignedIn, "/account/allowances/{id}/end", approval::allowances::end)
        .post(SignedIn, "/account/addresses/{id}/forget", approval::remembered::forget)
        // Overview and audit
        .get(Auditor, "/admin", overview::show)
        .get(Auditor, "/admin/audit", audit::list::everyone)
        .get(Auditor, "/admin/audit/export.csv", audit::export::csv)
        .get(Auditor, "/admin/audit/export.jsonl", audit::export::jsonl)
        .get(Auditor, "/admin/audit/{seq}", audit::record::any)
        .get(SignedIn, "/calls", audit::list::own)
        .get(SignedIn, "/calls/{seq}", audit::record::own)
        // Upstreams and tools
        .get(Admin, "/admin/upstreams", upstreams::list)
        .post(Admin, "/admin/upstreams", upstreams::add)
        .get(Admin, "/admin/upstreams/{name}", upstreams::show)
        .post(Admin, "/admin/upstreams/{name}", upstreams::change)
        .post(Admin, "/admin/upstreams/{name}/remove", upstreams::remove)
        .get(Admin, "/admin/tools", tools::list)
        .post(Admin, "/admin/tools", tools::change_listed)
        .get(Admin, "/admin/tools/{name}", tools::show)
        .post(Admin, "/admin/tools/{name}", tools::change_one)
        .post(Admin, "/admin/tools/{name}/description", tools::describe)
        .post(Admin, "/admin/tools/{name}/reach", tools::set_reach)
        .get(Admin, "/admin/toolsets", toolsets::show)
        .post(Admin, "/admin/toolsets", toolsets::save)
        // Importing a board
        .get(Admin, boards::import::PATH, boards::import::show)
        .post(Admin, boards::import::PATH, boards::import::submit)
        // People
        .get(Admin, "/admin/people", people::list)
        .post(Admin, "/admin/people", people::invite)
        .post(Admin, "/admin/people/{id}/reset", people::person::reset)
        .post(Admin, "/admin/people/{id}/reset-passkeys", people::person::reset_passkeys)
        // Services
        .get(Admin, "/admin/services", services::list)
        .post(Admin, "/admin/services", services::add)
        .post(Admin, "/admin/services/{id}/rotate", services::rotate)
        .post(Admin, "/admin/services/{id}/keys", services::set_key)
        // Roles
        .get(Admin, "/admin/roles", roles::show)
        .post(Admin, "/admin/roles/groups", roles::save_group)
        .get(Admin, "/admin/roles/edit", roles::editor::show)
        .post(Admin, "/admin/roles/edit", roles::editor::submit)
        .get(Admin, "/admin/roles/access", roles::access::show);
    ["/admin/people/{id}", "/admin/services/{id}"].into_iter().fold(pages, person_or_service)
}

fn person_or_service(pages: Pages<Console>, path: &str) -> Pages<Console> {
    pages
        .get(Admin, path, people::person::show)
        .post(Admin, path, people::person::assign)
        .post(Admin, &format!("{path}/disable"), people::person::disable)
        .post(Admin, &format!("{path}/enable"), people::person::enable)
        .post(Admin, &format!("{path}/remove"), people::person::remove)
        .post(Admin, &format!("{path}/grants/{{grant}}/revoke"), people::person::revoke)
}
