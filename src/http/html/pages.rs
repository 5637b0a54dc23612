//! The table of pages. A route cannot be added without saying who may use it.

use std::collections::BTreeSet;

use axum::Router;
use axum::extract::Request;
use axum::handler::Handler;
use axum::middleware::{Next, from_fn};
use axum::response::{Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use http::{StatusCode, Uri};

use super::{Problem, Visitor};

#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// The page itself decides what a stranger gets.
    Anyone,
    SignedIn,
    /// An admin, or a role with `audit`.
    Auditor,
    Admin,
}

pub struct Pages<S = ()> {
    router: Router<S>,
    /// Each method and path.
    routes: BTreeSet<(&'static str, String)>,
}

impl<S: Clone + Send + Sync + 'static> Pages<S> {
    pub fn new() -> Pages<S> {
        Pages { router: Router::new(), routes: BTreeSet::new() }
    }

    pub fn get<T: 'static>(self, access: Access, path: &str, page: impl Handler<T, S>) -> Pages<S> {
        self.add(access, "GET", path, get(page))
    }

    pub fn post<T: 'static>(self, access: Access, path: &str, action: impl Handler<T, S>) -> Pages<S> {
        self.add(access, "POST", path, post(action))
    }

    pub fn with_state(self, state: S) -> Pages {
        Pages { router: self.router.with_state(state), routes: self.routes }
    }

    /// A refused form leaves its action in the address bar. Opening that leads to the nearest page above it.
    pub fn into_router(self) -> Router<S> {
        let Pages { router, routes } = self;
        let is_page = |path: &str| routes.contains(&("GET", path.to_owned()));
        routes.iter().filter(|(_, path)| !is_page(path)).fold(router, |router, (_, action)| {
            let page = action.rmatch_indices('/').map(|(at, _)| &action[..at]).find(|above| is_page(above));
            let depth = page.unwrap_or_default().matches('/').count();
            let lead_up = async move |uri: Uri| {
                Redirect::to(&format!("/{}", Vec::from_iter(uri.path().split('/').skip(1).take(depth)).join("/")))
            };
            router.route(action, get(lead_up))
        })
    }

    fn add(mut self, access: Access, method: &'static str, path: &str, route: MethodRouter<S>) -> Pages<S> {
        // A test reads these lines, to try every route as each kind of person.
        tracing::debug!(target: "postern::console::pages", method, path, ?access, "page");
        self.routes.insert((method, path.into()));
        let route = route.route_layer(from_fn(move |request, next| admit(access, request, next)));
        Pages { router: self.router.route(path, route), ..self }
    }
}

async fn admit(access: Access, request: Request, next: Next) -> Result<Response, Problem> {
    let visitor: &Visitor = request.extensions().get().ok_or_else(Problem::not_found)?;
    match access {
        Access::Anyone => {}
        Access::SignedIn => _ = visitor.signed_in()?,
        Access::Auditor if visitor.may_audit => {}
        Access::Auditor | Access::Admin => {
            let user = visitor.signed_in()?;
            if !visitor.is_admin() {
                let message = format!("You are signed in as {}, who is not an admin.", user.email);
                return Err(Problem::page(StatusCode::FORBIDDEN, "This page is for admins", message));
            }
        }
    }
    Ok(next.run(request).await)
}
