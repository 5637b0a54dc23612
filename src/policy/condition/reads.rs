//! Which arguments a condition reads.

use std::collections::BTreeSet;

use cel::common::ast::{EntryExpr, Expr, LiteralValue, operators};
use cel::objects::Key;
use cel::{IdedExpr, Value};

use super::prepare::text;
use super::strict;

/// The keys that lead from `args` to a value. Lists add no step: a path into one stands for each item.
type Path = Vec<String>;

/// The variables in scope, innermost last, each with the argument that it holds, if any.
type Scope<'a> = [(&'a str, Option<Path>)];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    pub path: Path,
    /// False where only its presence or size counts.
    pub takes_value: bool,
}

impl Read {
    /// Whether `test` holds for any value at the path.
    pub fn finds(&self, arguments: &Value, test: fn(&Value) -> bool) -> bool {
        any_at(arguments, &self.path, test)
    }
}

fn any_at(value: &Value, path: &[String], test: fn(&Value) -> bool) -> bool {
    match (value, path) {
        (_, []) => test(value),
        (Value::List(items), _) => items.iter().any(|item| any_at(item, path, test)),
        (Value::Map(members), [key, rest @ ..]) => {
            members.map.get(&Key::from(key.as_str())).is_some_and(|member| any_at(member, rest, test))
        }
        // Such as a malformed value where an object was expected.
        _ => matches!(value, Value::Opaque(_)) && test(value),
    }
}

/// The expression has been prepared, which bounds its depth.
pub fn of(expression: &IdedExpr) -> BTreeSet<Read> {
    let mut reads = BTreeSet::new();
    visit(expression, &[("args", Some(Path::new()))], true, &mut reads);
    reads
}

fn visit(node: &IdedExpr, scope: &Scope<'_>, takes_value: bool, reads: &mut BTreeSet<Read>) {
    if let Some(path) = path_of(node, scope) {
        let is_presence_test = matches!(&node.expr, Expr::Select(select) if select.test);
        reads.insert(Read { path, takes_value: takes_value && !is_presence_test });
        return;
    }
    match &node.expr {
        Expr::Call(call) => {
            if let (strict::AMONG, [key, within]) = (&*call.func_name, &call.args[..])
                && let Some(key) = text(key)
                && path_of(within, scope).is_some_and(|path| path.is_empty())
            {
                reads.insert(Read { path: vec![key], takes_value: false });
                return;
            }
            for operand in call.target.as_deref().into_iter().chain(&call.args) {
                visit(operand, scope, call.func_name != "size", reads);
            }
        }
        Expr::Comprehension(each) => {
            let item = path_of(&each.iter_range, scope).filter(|_| each.iter_var2.is_none());
            visit(&each.iter_range, scope, item.is_none(), reads);
            visit(&each.accu_init, scope, true, reads);
            let mut inner = scope.to_vec();
            inner.push((&each.iter_var, item));
            inner.extend(each.iter_var2.iter().chain([&each.accu_var]).map(|name| (name.as_str(), None)));
            for part in [&each.loop_cond, &each.loop_step, &each.result] {
                visit(part, &inner, true, reads);
            }
        }
        Expr::Select(select) => visit(&select.operand, scope, true, reads),
        Expr::List(list) => list.elements.iter().for_each(|element| visit(element, scope, true, reads)),
        Expr::Map(map) => {
            for entry in &map.entries {
                if let EntryExpr::MapEntry(entry) = &entry.expr {
                    visit(&entry.key, scope, true, reads);
                    visit(&entry.value, scope, true, reads);
                }
            }
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
}

fn path_of(node: &IdedExpr, scope: &Scope<'_>) -> Option<Path> {
    let (parent, key): (&IdedExpr, _) = match &node.expr {
        Expr::Ident(name) => return scope.iter().rfind(|(known, _)| *known == name.as_str())?.1.clone(),
        Expr::Select(select) => (&select.operand, Some(select.field.clone())),
        Expr::Call(call) => match (&*call.func_name, &call.args[..]) {
            (operators::INDEX, [list, IdedExpr { expr: Expr::Literal(LiteralValue::Int(_)), .. }]) => (list, None),
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [map, key]) => (map, Some(text(key)?)),
            _ => return None,
        },
        _ => return None,
    };
    Some(path_of(parent, scope)?.into_iter().chain(key).collect())
}
