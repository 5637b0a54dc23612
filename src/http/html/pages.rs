//! The table of pages. A route cannot be added without saying who may use it.

use axum::Router;
use axum::extract::Request;
use axum::handler::Handler;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use http::StatusCode;

use super::{Problem, Visitor};

#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// The page itself decides what a stranger gets.
    Anyone,
    SignedIn,
    Admin,
}

pub struct Pages<S = ()>(Router<S>);

impl<S: Clone + Send + Sync + 'static> Pages<S> {
    pub fn new() -> Pages<S> {
        Pages(Router::new())
    }

    pub fn get<T: 'static>(self, access: Access, path: &str, page: impl Handler<T, S>) -> Pages<S> {
        self.add(access, "GET", path, get(page))
    }

    pub fn post<T: 'static>(self, access: Access, path: &str, action: impl Handler<T, S>) -> Pages<S> {
        self.add(access, "POST", path, post(action))
    }

    pub fn with_state(self, state: S) -> Pages {
        Pages(self.0.with_state(state))
    }

    pub fn into_router(self) -> Router<S> {
        self.0
    }

    fn add(self, access: Access, method: &str, path: &str, route: MethodRouter<S>) -> Pages<S> {
        // A test reads these lines, to try every route as each kind of person.
        tracing::debug!(target: "postern::console::pages", method, path, ?access, "page");
        Pages(self.0.route(path, route.route_layer(from_fn(move |request, next| admit(access, request, next)))))
    }
}

async fn admit(access: Access, request: Request, next: Next) -> Result<Response, Problem> {
    let visitor: &Visitor = request.extensions().get().ok_or_else(Problem::not_found)?;
    match access {
        Access::Anyone => {}
        Access::SignedIn => _ = visitor.signed_in()?,
        Access::Admin => {
            let user = visitor.signed_in()?;
            if !visitor.is_admin() {
                let message = format!("You are signed in as {}, who is not an admin.", user.email);
                return Err(Problem::page(StatusCode::FORBIDDEN, "This page is for admins", message));
            }
        }
    }
    Ok(next.run(request).await)
}
