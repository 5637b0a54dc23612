//! One pass over a parsed condition. It refuses what CEL would notice only at a call, and puts
//! the [`strict`] functions in.

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{Context, ExecutionError, IdedExpr};
use regex::{Regex, RegexBuilder};

use super::{DEEPEST, LANGUAGE, USER, strict, within};

const TEXT_TESTS: [&str; 4] = ["contains", "startsWith", "endsWith", "matches"];
/// A prefix or suffix test can be spelled with these too, as in `args.path.split("/")[0] == "docs"`.
const TEXT_PARTS: [&str; 6] = ["split", "substring", "charAt", "indexOf", "lastIndexOf", "replace"];

#[derive(Default)]
pub struct Found {
    /// Puts the condition's texts and keys in lower case.
    pub is_caseless: bool,
    pub keys: Vec<String>,
    pub patterns: Vec<Regex>,
    pub texts: Vec<String>,
    pub reads_user: bool,
}

impl Found {
    /// Returns the depth of loops.
    pub fn prepare(&mut self, node: &mut IdedExpr, names: &[&str], depth: u16) -> Result<u32, String> {
        if depth > DEEPEST {
            return Err("the condition is nested too deeply".into());
        }
        if let Expr::Ident(name) = &node.expr
            && !names.contains(&name.as_str())
            && is_undeclared(node)
        {
            return Err(format!("unknown name `{name}`; an argument is written args.{name}"));
        }
        if self.is_caseless {
            lower(node);
        }
        self.reads_user |= is_user(node, names);
        self.texts.extend(text(node).filter(|text| !text.is_empty()));
        let all = |found: &mut Found, nodes: Vec<&mut IdedExpr>, names: &[&str]| {
            nodes
                .into_iter()
                .try_fold(0, |loops, node| Ok::<_, String>(found.prepare(node, names, depth + 1)?.max(loops)))
        };
        match &mut node.expr {
            Expr::Call(call) => {
                self.prepare_call(call)?;
                let loops = all(self, call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(), names)?;
                guard_text(call);
                Ok(loops)
            }
            Expr::Comprehension(each) => {
                let each = &mut **each;
                let own = [&*each.iter_var, &each.accu_var, each.iter_var2.as_ref().unwrap_or(&each.iter_var)];
                let body = all(
                    self,
                    vec![&mut each.loop_cond, &mut each.loop_step, &mut each.result],
                    &[names, &own].concat(),
                )?;
                Ok(all(self, vec![&mut each.iter_range, &mut each.accu_init], names)?.max(body + 1))
            }
            Expr::Select(select) => {
                if !is_user(&select.operand, names) {
                    self.keys.push(select.field.clone());
                } else if !["email", "groups"].contains(&select.field.as_str()) {
                    return Err(format!("`user` has `email` and `groups`, and no `{}`", select.field));
                }
                all(self, vec![&mut select.operand], names)
            }
            Expr::List(list) => all(self, list.elements.iter_mut().collect(), names),
            Expr::Map(map) => {
                let parts = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                    EntryExpr::StructField(field) => vec![&mut field.value],
                });
                all(self, parts.collect(), names)
            }
            Expr::Struct(message) => Err(format!("unknown type `{}`", message.type_name)),
            Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Ok(0),
        }
    }

    fn prepare_call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        let name = call.func_name.clone();
        if TEXT_TESTS.contains(&&*name) && call.args.len() + usize::from(call.target.is_some()) != 2 {
            return Err(format!("`{name}` takes one text, as in args.repo.{name}(\"x\")"));
        }
        match &*name {
            "matches" => {
                let pattern =
                    call.args.pop().as_ref().and_then(text).ok_or("write the pattern of `matches` in quotes")?;
                let invalid = |_| format!("{pattern:?} is not a regular expression");
                call.args.extend(call.target.take().map(|target| *target));
                call.args.push(literal(LiteralValue::UInt((self.patterns.len() as u64).into())));
                let compiled = RegexBuilder::new(&pattern).case_insensitive(self.is_caseless).build();
                self.patterns.push(compiled.map_err(invalid)?);
                call.func_name = strict::MATCHES.into();
            }
            within::NAME if call.target.is_none() && call.args.len() == 2 => {}
            within::NAME => {
                return Err("`within` takes a path and a folder, as in within(args.path, \"/srv/docs\")".into());
            }
            // Asking for null or for a type is how a condition handles such values itself.
            operators::EQUALS | operators::NOT_EQUALS if call.args.iter().any(is_null_or_type) => {}
            operators::EQUALS => call.func_name = strict::SAME.into(),
            operators::NOT_EQUALS => call.func_name = strict::DIFFERENT.into(),
            operators::IN => {
                self.keys.extend(call.args.first().and_then(text));
                call.func_name = strict::AMONG.into();
            }
            operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT => {
                self.keys.extend(call.args.last().and_then(text))
            }
            _ => {
                let null = || literal(LiteralValue::Null);
                let (target, args) = (call.target.as_ref().map(|_| null().into()), vec![null(); call.args.len()]);
                if is_undeclared(&IdedExpr {
                    id: 0,
                    expr: Expr::Call(CallExpr { func_name: name.clone(), target, args }),
                }) {
                    return Err(format!("unknown function `{name}`"));
                }
            }
        }
        Ok(())
    }
}

fn lower(node: &mut IdedExpr) {
    match &mut node.expr {
        Expr::Literal(LiteralValue::String(text)) => *text = text.inner().to_lowercase().into(),
        Expr::Select(select) => select.field = select.field.to_lowercase(),
        Expr::Call(call) if call.func_name == "upperAscii" => call.func_name = "lowerAscii".into(),
        _ => {}
    }
}

/// Where a call goes by a part of some text, passes that text through [`strict::WITHOUT_DOT_DOT`].
fn guard_text(call: &mut CallExpr) {
    use operators::{GREATER, GREATER_EQUALS, LESS, LESS_EQUALS};
    let name = call.func_name.as_str();
    let operand = if name == strict::MATCHES || TEXT_TESTS.contains(&name) || TEXT_PARTS.contains(&name) {
        call.target.as_deref_mut().or(call.args.first_mut())
    } else if [LESS, LESS_EQUALS, GREATER, GREATER_EQUALS].contains(&name)
        && call.args.iter().any(|side| text(side).is_some())
    {
        call.args.iter_mut().find(|side| text(side).is_none())
    } else {
        None
    };
    if let Some(operand) = operand.filter(|operand| text(operand).is_none()) {
        let args = vec![std::mem::replace(operand, literal(LiteralValue::Null))];
        operand.expr = Expr::Call(CallExpr { func_name: strict::WITHOUT_DOT_DOT.into(), target: None, args });
    }
}

/// False for an expression such as `size(args.x)`, which no arguments could make true or false.
pub fn may_be_boolean(node: &IdedExpr) -> bool {
    use operators::*;
    let tests =
        [EQUALS, NOT_EQUALS, LESS, LESS_EQUALS, GREATER, GREATER_EQUALS, IN, LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT];
    let others = [CONDITIONAL, INDEX, "bool", "dyn", "hasValue", "orValue", within::NAME];
    let Expr::Call(call) = &node.expr else { return true };
    [&tests[..], &others, &TEXT_TESTS].concat().contains(&&*call.func_name)
}

/// A loop's variable may have that name too.
fn is_user(node: &IdedExpr, names: &[&str]) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name == USER) && names.iter().filter(|name| **name == USER).count() == 1
}

fn literal(value: LiteralValue) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Literal(value) }
}

pub fn text(node: &IdedExpr) -> Option<String> {
    let Expr::Literal(LiteralValue::String(text)) = &node.expr else { return None };
    Some(text.inner().to_owned())
}

fn is_null_or_type(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Call(call) => call.func_name == "type",
        other => *other == Expr::Literal(LiteralValue::Null),
    }
}

fn is_undeclared(node: &IdedExpr) -> bool {
    matches!(Context::with_env(LANGUAGE.clone()).resolve(node), Err(ExecutionError::UndeclaredReference(_)))
}
