//! A rule's `when`: a CEL expression over `args`.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr};
use cel::{Context, Env, ExecutionError, IdedExpr, Value};

use super::arguments::{Arguments, Parsed};

const LONGEST: usize = 1000;
/// The library parses and evaluates by recursion.
const DEEPEST: u16 = 24;
/// A chain such as `1+1+…` is as deep as it is long, and is measured only once it is parsed.
const PARSER_STACK: usize = 64 << 20;
/// A caller chooses how long its lists are, and must not be able to hold a core with them.
const MOST_VALUES_TO_LOOP_OVER: u64 = 10_000;
const MOST_STEPS: u64 = 1_000_000;

static LANGUAGE: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // It fails only for a name that is declared twice. Without it, its functions are refused as unknown.
    let _ = env.add_extension(cel::extensions::strings);
    Arc::new(env)
});

pub struct Condition {
    expression: IdedExpr,
    /// How deeply `all`, `exists` and their like are nested.
    loops: u32,
    /// Its value, if it never looks at `args`.
    constant: Option<bool>,
}

impl Condition {
    pub fn compile(source: &str) -> Result<Condition, String> {
        if source.chars().count() > LONGEST {
            return Err(format!("a condition has at most {LONGEST} characters"));
        }
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK);
        let compiled =
            std::thread::scope(|scope| thread.spawn_scoped(scope, || Condition::parse(source)).ok()?.join().ok());
        compiled.ok_or("the condition could not be compiled")?
    }

    fn parse(source: &str) -> Result<Condition, String> {
        let expression = LANGUAGE.parser().max_recursion_depth(DEEPEST).parse(source).map_err(|errors| {
            let first = errors.errors.first().map(|error| format!(" at column {}: {}", error.pos.1, error.msg));
            format!("not a CEL condition{}", first.unwrap_or_default().replace('\n', " "))
        })?;
        let loops = inspect(&expression, &["args"], 0)?;
        let reads_arguments = expression.references().has_variable("args");
        let constant =
            match context(Value::from(std::collections::HashMap::<String, Value>::new())).resolve(&expression) {
                Ok(Value::Bool(value)) => (!reads_arguments).then_some(value),
                Ok(_) => return Err("a condition must be true or false, such as args.repo == \"sandbox\"".into()),
                Err(_) if reads_arguments => None,
                Err(error) => return Err(format!("the condition cannot be evaluated: {error}")),
            };
        Ok(Condition { expression, loops, constant })
    }

    /// `None` if that cannot be told.
    pub fn holds(&self, arguments: &Arguments<'_>) -> Option<bool> {
        if self.constant.is_some() {
            return self.constant;
        }
        let Parsed { value, count } = arguments.parsed()?;
        if self.loops > 0 && (*count > MOST_VALUES_TO_LOOP_OVER || count.saturating_pow(self.loops) > MOST_STEPS) {
            return None;
        }
        match arguments.without_stalling(|| context(value.clone()).resolve(&self.expression)) {
            Ok(Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }
}

fn context(args: Value) -> Context<'static, 'static> {
    let mut context = Context::with_env(LANGUAGE.clone());
    context.add_variable_from_value("args", args);
    context
}

/// Refuses a misspelt name now, which CEL would notice only at a call. Returns the depth of loops.
fn inspect(node: &IdedExpr, names: &[&str], depth: u16) -> Result<u32, String> {
    if depth > DEEPEST {
        return Err("the condition is nested too deeply".into());
    }
    let all = |nodes: Vec<&IdedExpr>, names: &[&str]| {
        nodes.into_iter().try_fold(0, |loops, node| Ok::<u32, String>(inspect(node, names, depth + 1)?.max(loops)))
    };
    match &node.expr {
        Expr::Ident(name) if !names.contains(&name.as_str()) && is_undeclared(node) => {
            Err(format!("unknown name `{name}`; an argument is written args.{name}"))
        }
        Expr::Call(call) => {
            let null = || IdedExpr { id: 0, expr: Expr::Literal(cel::common::ast::LiteralValue::Null) };
            let mut bare = call.clone();
            (bare.target, bare.args) = (call.target.as_ref().map(|_| null().into()), vec![null(); call.args.len()]);
            if is_undeclared(&IdedExpr { id: 0, expr: Expr::Call(bare) }) {
                return Err(format!("unknown function `{}`", call.func_name));
            }
            all(call.target.as_deref().into_iter().chain(&call.args).collect(), names)
        }
        Expr::Comprehension(each) => {
            let inner = [names, &[&each.iter_var, &each.accu_var, each.iter_var2.as_ref().unwrap_or(&each.iter_var)]];
            let body = all(vec![&each.loop_cond, &each.loop_step, &each.result], &inner.concat())?;
            Ok(all(vec![&each.iter_range, &each.accu_init], names)?.max(body + 1))
        }
        Expr::Select(select) => all(vec![&select.operand], names),
        Expr::List(list) => all(list.elements.iter().collect(), names),
        Expr::Map(map) => {
            let parts = map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            });
            all(parts.collect(), names)
        }
        Expr::Struct(message) => Err(format!("unknown type `{}`", message.type_name)),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Ok(0),
    }
}

fn is_undeclared(node: &IdedExpr) -> bool {
    matches!(Context::with_env(LANGUAGE.clone()).resolve(node), Err(ExecutionError::UndeclaredReference(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(source: &str, arguments: &str) -> Option<bool> {
        Condition::compile(source).unwrap().holds(&Arguments::of(arguments))
    }

    #[test]
    fn conditions_read_text_numbers_and_lists() {
        let arguments =
            r#"{"repo":"Sand\u0062ox","n":5,"x":2.5,"files":[{"path":"docs/a"}],"big":18446744073709551615}"#;
        for source in [
            r#"args.repo.lowerAscii() == "sandbox" && args.repo.matches("^S")"#,
            "args.n + 1 == 6 && args.n < 5.5 && args.x > 2 && args.n in [5.0] && args.big > 0",
            r#"args.files.all(f, f.path.startsWith("docs/")) && size(args.files) == 1"#,
            &format!("args.n{} == 25", " + 1".repeat(20)),
            r#"!has(args.force) && type(args["repo"]) == string"#,
        ] {
            assert_eq!(holds(source, arguments), Some(true), "{source}");
        }
        assert_eq!(holds(r#"args.repo == "x""#, r#"{"repo":["x"]}"#), Some(false));
    }

    #[test]
    fn what_cannot_be_told_is_neither_true_nor_false() {
        let long = format!(r#"{{"repo":"x","n":{:?}}}"#, vec![1; 20_000]);
        assert_eq!(holds(r#"args.repo == "x""#, &long), Some(true));
        for (source, arguments) in [
            (r#"args.repo == "x""#, "{}"),
            ("args.n > 1", r#"{"n":"2"}"#),
            ("args.n > 1", r#"{"n":1e999}"#),
            ("args.repo", r#"{"repo":"x"}"#),
            (r#"args.repo == "x""#, r#"{"repo":"x","REPO":"y"}"#),
            ("args.n.all(n, n == 1)", &long),
        ] {
            assert_eq!(holds(source, arguments), None, "{source}");
        }
    }

    #[test]
    fn mistakes_are_refused_by_name() {
        for (source, words) in [
            ("args.repo = 1", "not a CEL condition at column 11"),
            ("", "not a CEL condition"),
            ("repo == 1", "args.repo"),
            ("args.a.all(x, y)", "unknown name `y`"),
            ("args.repo.beginsWith('a')", "unknown function `beginsWith`"),
            ("length(args.repo) > 1", "unknown function `length`"),
            ("'yes'", "true or false"),
            ("1 / 0 == 1", "cannot be evaluated"),
            (&format!("{}true{}", "(".repeat(400), ")".repeat(400)), "not a CEL condition"),
            (&format!("args{}", ".a".repeat(490)), "limit"),
            (&format!("1{} > 0", "+1".repeat(490)), "limit"),
        ] {
            let error = Condition::compile(source).err().unwrap_or_default();
            assert!(error.contains(words), "{source:.40}: {error}");
        }
    }
}
